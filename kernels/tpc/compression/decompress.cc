#include "kernels/tpc/compression/decompress.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <string>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "kernels/tpc/compression/predictor.h"

namespace levee::tpc {
namespace {

[[noreturn]] void Corrupt(const std::string& what) { throw InvalidInput("the compressed stream is corrupt: " + what); }

class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes) : bytes_(bytes) {}

  size_t left() const { return bytes_.size() - at_; }

  uint32_t Byte() {
    if (left() == 0) Corrupt("it ends before its last cluster");
    return std::to_integer<uint32_t>(bytes_[at_++]);
  }
  uint32_t Word() {
    const uint32_t low = Byte();
    return low | Byte() << 8;
  }

 private:
  std::span<const std::byte> bytes_;
  size_t at_ = 0;
};

void Need(std::span<const std::byte> bytes, size_t size) {
  if (bytes.size() >= size) return;
  throw InvalidInput(fmt::format("the compressed stream is cut: it has {} of {} bytes", bytes.size(), size));
}

StreamHeader CheckedHeader(std::span<const std::byte> bytes, uint32_t max_clusters) {
  const StreamHeader header = ReadStreamHeader(bytes);
  Need(bytes, header.bytes);
  Reader reader(bytes);
  uint64_t sum = 0;
  for (uint32_t i = 0; i < header.bytes / 2; ++i) sum += ChecksumTerm(i, reader.Word());
  if (sum != header.checksum) Corrupt("its checksum is wrong");
  if (header.precision > Precision::kRounded) Corrupt("its precision is unknown");
  if (header.clusters > max_clusters) {
    throw InvalidInput(
        fmt::format("the compressed stream holds {} clusters, and the limit is {}", header.clusters, max_clusters));
  }
  return header;
}

struct Table {
  std::array<uint16_t, kTokens> start{}, size{};
  std::vector<uint8_t> token_at;  // It is empty if the table is not used.
};

std::vector<Table> ReadTables(Reader& reader) {
  std::vector<Table> tables(kTables);
  for (Table& table : tables) {
    const uint32_t first = reader.Byte(), end = first + reader.Byte();
    if (end > kTokens) Corrupt("a table has too many tokens");
    for (uint32_t token = first; token < end; ++token) {
      uint32_t size = reader.Byte();
      if (size >= 0x80) size = (size - 0x80) << 8 | reader.Byte();
      if (table.token_at.size() + size > 1U << kProbabilityBits) Corrupt("a table does not add up");
      table.start[token] = table.token_at.size();
      table.size[token] = size;
      table.token_at.insert(table.token_at.end(), size, token);
    }
  }
  if (reader.left() % 2 != 0) reader.Byte();
  return tables;
}

class ChunkReader {
 public:
  ChunkReader(Reader& reader, const std::vector<Table>& tables) : reader_(reader), tables_(tables) {
    state_ = reader.Word() << 16;
    state_ |= reader.Word();
  }

  uint32_t Get(const Field& field) {
    const Table& table = tables_[field.table];
    const uint32_t slot = state_ % (1U << kProbabilityBits);
    if (slot >= table.token_at.size()) Corrupt("a token is not in its table");
    const uint32_t stored = table.token_at[slot];
    state_ = table.size[stored] * (state_ >> kProbabilityBits) + slot - table.start[stored];
    Refill();
    const Token token = Token::Numbered((stored + field.shift) % kTokens, field.leading);
    if (token.raw_bits > 2 * kMaxRawBits) Corrupt("a value is out of range");
    uint64_t value = token.Least(field.leading);
    if (field.rounded) return Min<uint64_t>(value, field.most);
    if (token.raw_bits > 0) value += GetRaw(Min(token.raw_bits, kMaxRawBits));
    if (token.raw_bits > kMaxRawBits) value += GetRaw(token.raw_bits - kMaxRawBits) << kMaxRawBits;
    if (value > field.most) Corrupt("a value is out of range");
    return value;
  }

  void Finish() const {
    if (state_ != kLowestState) Corrupt("a chunk does not end where it should");
  }

 private:
  uint32_t GetRaw(uint32_t bits) {
    const uint32_t value = state_ % (1U << bits);
    state_ >>= bits;
    Refill();
    return value;
  }

  void Refill() {
    if (state_ < kLowestState) state_ = state_ << 16 | reader_.Word();
  }

  Reader& reader_;
  const std::vector<Table>& tables_;
  uint32_t state_;
};

// Undoes the model, one record after another.
class Rebuilder {
 public:
  void Add(const Record& record) {
    Cluster cluster = record.cluster;
    uint32_t place = record.place;
    if (record.step == Record::kJump) {
      predictor_ = Predictor(static_cast<int>(place % kRows), cluster);
    } else if (places_.empty()) {
      Corrupt("its first cluster has no place");
    } else if (record.step == Record::kSameRow) {
      place = places_.back();
      SetTime(cluster, clusters_.back().time_packed() + cluster.time_packed());
    } else {
      const uint32_t rows_ahead = record.step - Record::kSameRow, row = places_.back() % kRows + rows_ahead;
      if (row >= kRows) Corrupt("a track leaves its sector");
      place = places_.back() + rows_ahead;
      const Predictor::Guess guess = predictor_.MoveTo(static_cast<int>(row));
      cluster.pad_packed = guess.pad + Unfold(cluster.pad_packed);
      SetTime(cluster, guess.time + Unfold(cluster.time_packed()));
      predictor_.Learn(cluster);
    }
    clusters_.push_back(cluster);
    places_.push_back(place);
  }

  void SortInto(DecompressedFrame& frame) const {
    std::vector<uint32_t>& offsets = frame.row_offsets;
    offsets.assign(kSectorRows + 1, 0);
    for (const uint16_t place : places_) ++offsets[place + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    std::vector<uint32_t> next = offsets;
    frame.clusters.resize(clusters_.size());
    for (size_t i = 0; i < clusters_.size(); ++i) frame.clusters[next[places_[i]]++] = clusters_[i];
    for (int place = 0; place < kSectorRows; ++place) {
      std::sort(frame.clusters.begin() + offsets[place], frame.clusters.begin() + offsets[place + 1], Precedes);
    }
  }

 private:
  Predictor predictor_;
  std::vector<Cluster> clusters_;
  std::vector<uint16_t> places_;
};

}  // namespace

StreamHeader ReadStreamHeader(std::span<const std::byte> bytes) {
  StreamHeader header;
  if (!bytes.empty()) std::memcpy(&header, bytes.data(), Min(bytes.size(), sizeof header));
  if (header.magic != StreamHeader::kMagic) throw InvalidInput("this is not a stream of compressed TPC clusters");
  if (header.version != StreamHeader::kVersion) {
    throw InvalidInput(fmt::format("the compressed stream has version {}, and this program reads {}", header.version,
                                   StreamHeader::kVersion));
  }
  Need(bytes, sizeof header);
  if (header.bytes < sizeof header || header.bytes % 2 != 0) Corrupt("its size is impossible");
  return header;
}

DecompressedFrame Decompress(std::span<const std::byte> bytes, uint32_t max_clusters) {
  const StreamHeader header = CheckedHeader(bytes, max_clusters);
  Reader reader(bytes.first(header.bytes).subspan(sizeof header));
  const std::vector<Table> tables = header.clusters > 0 ? ReadTables(reader) : std::vector<Table>();
  Rebuilder rebuilder;
  for (uint64_t first = 0; first < header.clusters; first += kChunkRecords) {
    ChunkReader chunk(reader, tables);
    Record record{};
    for (uint64_t left = Min<uint64_t>(header.clusters - first, kChunkRecords); left > 0; --left) {
      record =
          CodeRecord({}, record, header.precision, [&](int, const Field& field, uint32_t) { return chunk.Get(field); });
      rebuilder.Add(record);
    }
    chunk.Finish();
  }
  if (reader.left() != 0) Corrupt("bytes are left after its last cluster");
  DecompressedFrame frame{.event = header.event, .precision = header.precision, .stream_bytes = header.bytes};
  rebuilder.SortInto(frame);
  return frame;
}

}  // namespace levee::tpc
