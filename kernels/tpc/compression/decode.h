// Reads the parts of a compressed stream, on a host or in a kernel. Nothing here trusts the stream: a read past its end
// gives zeros, every value stays within its range, and each function says whether what it read was sound.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/tpc/compression/predictor.h"
#include "kernels/tpc/compression/record_code.h"

namespace levee::tpc {

using StreamBytes = Span<const uint8_t>;

// Returns the 16-bit word with this number, or 0 past the end. A stream may start at any address.
LEVEE_HD uint32_t WordOf(StreamBytes bytes, size_t word) {
  return word < bytes.size() / 2 ? bytes[2 * word] | uint32_t{bytes[2 * word + 1]} << 8 : 0;
}

struct DecodingTable {
  // Call this for every token, once the shares have been read.
  LEVEE_HD void FillSlotsOf(uint32_t token) {
    const Share share = shares[token];
    for (uint32_t i = 0; i < share.size; ++i) token_at[share.start + i] = static_cast<uint8_t>(token);
  }

  std::array<Share, kTokens> shares;
  std::array<uint8_t, 1U << kProbabilityBits> token_at;
  uint32_t slots;  // The shares add up to this, and only so much of `token_at` is filled.
};

// Reads the shares of the tables that follow the header. Returns the number of the word after them, or 0 if one is
// impossible.
LEVEE_HD uint32_t ReadShares(StreamBytes stream, Span<DecodingTable> tables) {
  uint32_t at = sizeof(StreamHeader);
  const auto take = [&]() -> uint32_t { return stream.Load(at++, 0); };
  for (DecodingTable& table : tables) {
    const uint32_t first = take(), end = first + take();
    if (end > kTokens) return 0;
    table.shares = {};
    uint32_t slots = 0;
    for (uint32_t token = first; token < end; ++token) {
      uint32_t size = take();
      if (size >= 0x80) size = (size - 0x80) << 8 | take();
      table.shares[token] = {static_cast<uint16_t>(slots), static_cast<uint16_t>(size)};
      slots += size;
    }
    if (slots > table.token_at.size()) return 0;
    table.slots = slots;
  }
  return at <= stream.size() ? CeilDiv(at, 2) : 0;
}

// This decodes rANS, from the start of `bytes` on.
class ChunkReader {
 public:
  LEVEE_HD ChunkReader(StreamBytes bytes, Span<const DecodingTable> tables)
      : bytes_(bytes), tables_(tables), state_(WordOf(bytes, 0) << 16 | WordOf(bytes, 1)) {}

  // The result is at most field.most.
  LEVEE_HD uint32_t Get(const Field& field) {
    const DecodingTable& table = tables_[field.table];
    const uint32_t slot = state_ % (1U << kProbabilityBits);
    if (slot >= table.slots) return Fail();
    const uint32_t stored = table.token_at[slot];
    const Share share = table.shares[stored];
    state_ = share.size * (state_ >> kProbabilityBits) + slot - share.start;
    Refill();
    const Token token = Token::Numbered((stored + field.shift) % kTokens, field.leading);
    if (token.raw_bits > 2 * kMaxRawBits) return Fail();
    auto value = static_cast<uint32_t>(token.Least(field.leading));
    if (field.rounded) return Min(value, field.most);
    value += GetRaw(Min(token.raw_bits, kMaxRawBits));
    if (token.raw_bits > kMaxRawBits) value += GetRaw(token.raw_bits - kMaxRawBits) << kMaxRawBits;
    return value <= field.most ? value : Fail();
  }

  // Tells whether every value was possible, and the coder has come back to the state in which an encoder starts.
  LEVEE_HD bool EndedWell() const { return sound_ && state_ == kLowestState && words_ <= bytes_.size() / 2; }
  LEVEE_HD uint32_t words_read() const { return words_; }

 private:
  LEVEE_HD uint32_t Fail() {
    sound_ = false;
    return 0;
  }

  LEVEE_HD uint32_t GetRaw(uint32_t bits) {
    const uint32_t value = state_ % (1U << bits);
    state_ >>= bits;
    Refill();
    return value;
  }

  // Whether a word is needed cannot be foreseen, so this is written without a branch on it.
  LEVEE_HD void Refill() {
    const uint32_t needed = state_ < kLowestState ? 1 : 0;
    state_ = state_ << 16 * needed | (WordOf(bytes_, words_) & (0 - needed));
    words_ += needed;
  }

  StreamBytes bytes_;
  Span<const DecodingTable> tables_;
  uint32_t state_;
  uint32_t words_ = 2;
  bool sound_ = true;
};

// Turns the pad and time of one record after another back into those of its cluster.
class PositionDecoder {
 public:
  // With a step above kSameRow, the record's row is beyond that of the record before it, in the same sector.
  LEVEE_HD void Add(const Record& record) {
    const auto row = static_cast<int>(record.place % kRows);
    const uint32_t last_time = position_.time_packed();
    position_ = record.cluster;
    if (record.step == Record::kJump) {
      predictor_ = Predictor(row, position_);
    } else if (record.step == Record::kSameRow) {
      SetTime(position_, last_time + position_.time_packed());
    } else {
      const Predictor::Guess guess = predictor_.MoveTo(row);
      position_.pad_packed = guess.pad + Unfold(position_.pad_packed);
      SetTime(position_, guess.time + Unfold(position_.time_packed()));
      predictor_.Learn(position_);
    }
  }

  // Returns the cluster of the record that was added last.
  LEVEE_HD Cluster ClusterOf(const Record& record) const {
    Cluster cluster = record.cluster;
    cluster.pad_packed = position_.pad_packed;
    SetTime(cluster, position_.time_packed());
    return cluster;
  }

 private:
  Predictor predictor_{0, Cluster{}};
  Cluster position_{};
};

// These are the parts of a stream of the current version that has clusters.
struct ChunkedStream {
  LEVEE_HD uint32_t chunks() const { return static_cast<uint32_t>(CeilDiv<uint64_t>(clusters, kChunkRecords)); }
  // Returns the number of the index's first word, or 0 if the stream is too short for the index.
  LEVEE_HD uint32_t index_start() const {
    return static_cast<uint32_t>(Max<size_t>(bytes.size() / 2, chunks()) - chunks());
  }
  LEVEE_HD uint32_t WordsIn(uint32_t chunk) const { return WordOf(bytes, size_t{index_start()} + chunk); }

  // Calls visit(number, cluster, place) for each cluster of the chunk that starts at this word, where `number` is below
  // `clusters` and `place` is a SectorRow. Returns whether the chunk was sound.
  template <class Visit>
  LEVEE_HD bool Decode(uint32_t chunk, uint32_t first_word, Visit visit) const {
    ChunkReader reader(bytes.Sub(2 * size_t{first_word}, 2 * size_t{WordsIn(chunk)}), tables);
    RecentRecords recent;
    PositionDecoder positions;
    const auto centring_of = [&](const Record& record) {
      positions.Add(record);
      return Centring::Of(positions.ClusterOf(record), static_cast<int>(record.place % kRows));
    };
    const uint32_t first = chunk * kChunkRecords, count = Min(clusters - first, kChunkRecords);
    for (uint32_t i = 0; i < count; ++i) {
      const Record record = CodeRecord({}, recent, precision, centring_of,
                                       [&](int, const Field& field, uint32_t) { return reader.Get(field); });
      recent.Add(record);
      visit(first + i, positions.ClusterOf(record), uint32_t{record.place});
    }
    return reader.EndedWell() && reader.words_read() == WordsIn(chunk);
  }

  StreamBytes bytes;
  Span<const DecodingTable> tables;
  uint32_t clusters;
  Precision precision;
};

}  // namespace levee::tpc
