#include "kernels/tpc/compression/decompress.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "common/invalid_input.h"
#include "kernels/tpc/compression/decode.h"
#include "kernels/tpc/compression/version_1.h"

namespace levee::tpc {
namespace {

[[noreturn]] void Corrupt(const std::string& what) { throw InvalidInput("the compressed stream is corrupt: " + what); }

void Need(std::span<const std::byte> bytes, size_t size) {
  if (bytes.size() >= size) return;
  throw InvalidInput(fmt::format("the compressed stream is cut: it has {} of {} bytes", bytes.size(), size));
}

// Calls work(i) for each i below `count`, on up to `most_threads` cores. `work` must not throw.
template <class Work>
void ForEachOnCores(size_t count, size_t most_threads, Work work) {
  cpu_set_t allowed;
  const size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::jthread> threads;
  try {
    while (threads.size() + 1 < std::min({count, most_threads, cores})) threads.emplace_back(take_turns);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): The threads that did start do all the work.
  }
  take_turns();
}

uint64_t ChecksumOf(StreamBytes stream) {
  constexpr size_t kPartWords = 1 << 20;
  const size_t words = stream.size() / 2, parts = CeilDiv(words, kPartWords);
  std::atomic<uint64_t> total = 0;
  ForEachOnCores(parts, parts, [&](size_t part) {
    uint64_t sum = 0;
    for (size_t i = part * kPartWords; i < Min((part + 1) * kPartWords, words); ++i)
      sum += ChecksumTerm(i, WordOf(stream, i));
    total += sum;
  });
  return total;
}

// Returns the number of the word after the tables.
uint32_t ReadTables(StreamBytes stream, std::vector<DecodingTable>& tables) {
  const uint32_t end = ReadShares(stream, {tables.data(), tables.size()});
  if (end == 0) Corrupt("a table is impossible");
  for (DecodingTable& table : tables) {
    for (uint32_t token = 0; token < kTokens; ++token) table.FillSlotsOf(token);
  }
  return end;
}

// A Part is the clusters of some chunks, in the order of the stream. One thread works on it at a time.
struct Part {
  static constexpr uint32_t kClusters = 1 << 17;
  static_assert(kClusters % kChunkRecords == 0);

  void Add(const Cluster& cluster, uint32_t place) {
    clusters[count] = cluster;
    places[count++] = static_cast<uint16_t>(place);
    ++in_row[place];
  }

  // The arrays are left unwritten until a thread fills them.
  std::array<Cluster, kClusters> clusters;
  std::array<uint16_t, kClusters> places;
  std::array<uint32_t, kSectorRows> in_row{};  // A row has first the count of its clusters, then where the next goes.
  uint32_t count = 0;
};
using Parts = std::vector<std::unique_ptr<Part>>;

void AddPart(Parts& parts) { parts.push_back(std::make_unique_for_overwrite<Part>()); }

Parts DecodeVersion1(StreamBytes stream, const StreamHeader& header, std::vector<Cluster>& sorted) {
  std::vector<DecodingTable> tables(version_1::kTables);
  size_t word = ReadTables(stream, tables);
  Parts parts;
  PositionDecoder positions;
  for (uint32_t left = header.clusters, place = 0; left > 0;) {
    ChunkReader reader(stream.Sub(2 * word), {tables.data(), tables.size()});
    Record record{};
    for (uint32_t i = 0; i < version_1::kChunkRecords && left > 0; ++i, --left) {
      record = version_1::ReadRecord(reader, record, header.precision);
      if (record.step != Record::kJump) {
        const uint32_t rows_ahead = record.step - Record::kSameRow;
        if (place % kRows + rows_ahead >= kRows) Corrupt("a track leaves its sector");
        record.place = place + rows_ahead;
      }
      place = record.place;
      positions.Add(record);
      if (parts.empty() || parts.back()->count == Part::kClusters) AddPart(parts);
      parts.back()->Add(positions.ClusterOf(record), place);
    }
    if (!reader.EndedWell()) Corrupt("a chunk cannot be decoded");
    word += reader.words_read();
  }
  if (2 * word != stream.size()) Corrupt("bytes are left after its last cluster");
  sorted.resize(header.clusters);
  return parts;
}

// It also gives `sorted` its size, since writing so many zeros takes a thread as long as the others take to decode.
Parts DecodeChunks(StreamBytes stream, const StreamHeader& header, std::vector<Cluster>& sorted) {
  constexpr uint32_t kPartChunks = Part::kClusters / kChunkRecords;
  std::vector<DecodingTable> tables(kTables);
  const ChunkedStream chunked{stream, {tables.data(), tables.size()}, header.clusters, header.precision};
  uint64_t word = ReadTables(stream, tables);
  std::vector<uint32_t> first_words;
  for (uint32_t chunk = 0; chunk < chunked.chunks() && word <= chunked.index_start(); ++chunk) {
    if (chunk % kPartChunks == 0) first_words.push_back(word);
    word += chunked.WordsIn(chunk);
  }
  if (word != chunked.index_start()) Corrupt("its index does not add up");

  Parts parts;
  while (parts.size() < first_words.size()) AddPart(parts);
  sorted.reserve(header.clusters);
  std::atomic<bool> sound = true;
  ForEachOnCores(1 + parts.size(), parts.size(), [&](size_t turn) {
    if (turn == 0) return sorted.resize(header.clusters);
    const auto number = static_cast<uint32_t>(turn - 1);
    Part& part = *parts[number];
    const auto add = [&](uint32_t, const Cluster& cluster, uint32_t place) { part.Add(cluster, place); };
    const uint32_t end = Min((number + 1) * kPartChunks, chunked.chunks());
    for (uint32_t chunk = number * kPartChunks, at = first_words[number]; chunk < end && sound; ++chunk) {
      if (!chunked.Decode(chunk, at, add)) sound = false;
      at += chunked.WordsIn(chunk);
    }
  });
  if (!sound) Corrupt("a chunk cannot be decoded");
  return parts;
}

// `frame.clusters` has its size already.
void SortInto(Parts parts, DecompressedFrame& frame) {
  std::vector<uint32_t>& offsets = frame.row_offsets;
  for (uint32_t place = 0, next = 0; place < kSectorRows; ++place) {
    for (const auto& part : parts) next += std::exchange(part->in_row[place], next);
    offsets[place + 1] = next;
  }
  ForEachOnCores(parts.size(), parts.size(), [&](size_t number) {
    const std::unique_ptr<Part> part = std::move(parts[number]);
    for (uint32_t i = 0; i < part->count; ++i) frame.clusters[part->in_row[part->places[i]]++] = part->clusters[i];
  });
  ForEachOnCores(kSectorRows, parts.size(), [&](size_t place) {
    std::sort(frame.clusters.begin() + offsets[place], frame.clusters.begin() + offsets[place + 1],
              [](const Cluster& a, const Cluster& b) { return Precedes(a, b); });
  });
}

}  // namespace

StreamHeader ReadStreamHeader(std::span<const std::byte> bytes) {
  StreamHeader header;
  if (!bytes.empty()) std::memcpy(&header, bytes.data(), Min(bytes.size(), sizeof header));
  if (header.magic != StreamHeader::kMagic) throw InvalidInput("this is not a stream of compressed TPC clusters");
  if (header.version < 1 || header.version > StreamHeader::kVersion) {
    throw InvalidInput(fmt::format("the compressed stream has version {}, and this program reads 1 to {}",
                                   header.version, StreamHeader::kVersion));
  }
  Need(bytes, sizeof header);
  if (header.bytes < sizeof header || header.bytes % 2 != 0) Corrupt("its size is impossible");
  return header;
}

DecompressedFrame Decompress(std::span<const std::byte> bytes, uint32_t max_clusters) {
  const StreamHeader header = ReadStreamHeader(bytes);
  Need(bytes, header.bytes);
  const StreamBytes stream(reinterpret_cast<const uint8_t*>(bytes.data()), header.bytes);
  if (ChecksumOf(stream) != header.checksum) Corrupt("its checksum is wrong");
  if (header.precision > Precision::kRounded) Corrupt("its precision is unknown");
  if (header.clusters > max_clusters) {
    throw InvalidInput(
        fmt::format("the compressed stream holds {} clusters, and the limit is {}", header.clusters, max_clusters));
  }
  DecompressedFrame frame{.event = header.event,
                          .precision = header.precision,
                          .row_offsets = std::vector<uint32_t>(kSectorRows + 1),
                          .stream_bytes = header.bytes};
  if (header.clusters > 0) {
    SortInto((header.version == 1 ? DecodeVersion1 : DecodeChunks)(stream, header, frame.clusters), frame);
  } else if (header.bytes != sizeof header) {
    Corrupt("bytes are left after its last cluster");
  }
  return frame;
}

}  // namespace levee::tpc
