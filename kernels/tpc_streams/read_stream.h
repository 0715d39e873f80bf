// These kernels check one stream and decode its chunks side by side. A stream with any fault gives no clusters.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "kernels/reduce/place.h"
#include "kernels/tpc/compression/checksum.h"
#include "kernels/tpc/compression/decode.h"
#include "kernels/tpc/frame.h"
#include "kernels/tpc_streams/errors.h"

namespace levee::tpc_streams {

// Returns the most clusters that a stream of this size can hold.
LEVEE_HD uint64_t MostClustersIn(uint64_t bytes) {
  constexpr uint64_t kLeastChunkBytes = 6;  // A chunk has the two words of the coder's state, and one in the index.
  return bytes / kLeastChunkBytes * tpc::kChunkRecords;
}

struct alignas(16) PlacedCluster {
  tpc::Cluster cluster;
  uint32_t place;  // The place is a SectorRow.
};

// The state starts as zeros.
struct StreamState {
  uint64_t checksum;
  uint64_t inverted_bad_chunk;  // This is ~number of the first chunk that cannot be decoded, or 0.
  uint64_t longest_row;
  uint32_t clusters;  // The count is 0 once the stream has failed.
  tpc::Precision precision;
  std::array<uint32_t, tpc::kSectorRows>
      in_row;  // A row has first the count of its clusters, then where the next goes.
  std::array<uint32_t, tpc::kSectorRows + 1> row_offsets;
};

struct StreamView {
  LEVEE_HD tpc::ChunkedStream chunked() const { return {bytes, tables, state->clusters, state->precision}; }

  tpc::StreamBytes bytes;
  StreamState* state;
  Span<tpc::DecodingTable> tables;
  Span<uint32_t> first_words;  // Each chunk starts at this word.
};

struct SumStream {
  tpc::StreamBytes bytes;
  StreamState* state;

  LEVEE_HD size_t count() const { return CeilDiv(bytes.size() / 2, tpc::kSummedByWarp); }
  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, uint32_t part) const {
    tpc::AddToChecksum(thread, bytes.As<const uint16_t>(), part, state->checksum);
  }
};

// Checks the header, and reads the tables and the index. It runs as one block.
struct OpenStream {
  static constexpr int kThreads = 1024;
  struct Shared {
    reduce::ScanShared<kThreads> scan;
    uint32_t tables_end;  // It is 0 if there is nothing to decode.
  };

  StreamView stream;
  uint64_t capacity;
  tpc::FrameLog report;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    if (thread.index() == 0) {
      shared.tables_end = 0;
      const ErrorRecord fault = Open(shared.tables_end);
      if (fault.kind != ErrorKind{}) report.log().Append(fault);
    }
    thread.SyncBlock();
    if (shared.tables_end == 0) return;
    ForEachInBlock(thread, stream.tables.size() * tpc::kTokens,
                   [&](size_t i) { stream.tables[i / tpc::kTokens].FillSlotsOf(i % tpc::kTokens); });
    const tpc::ChunkedStream chunked = stream.chunked();
    // An entry of 0 is impossible. Here it counts as 1, so that every chunk gets a start; that chunk then fails.
    const uint32_t end = reduce::PlaceInBlock(
        thread, shared.scan, chunked.chunks(), shared.tables_end,
        [&](uint32_t i) { return Max(chunked.WordsIn(i), 1); },
        [&](uint32_t i, uint32_t offset, uint32_t) { stream.first_words.Store(i, offset); });
    if (thread.index() != 0 || end == chunked.index_start()) return;
    report.log().Append(CorruptAt(2 * int64_t{chunked.index_start()}));
    stream.state->clusters = 0;
  }

 private:
  LEVEE_HD static ErrorRecord CorruptAt(int64_t offset) {
    return {.kind = StreamError::kStreamCorrupt, .offset = offset, .value = -1};
  }

  LEVEE_HD ErrorRecord CheckHeader(const tpc::StreamHeader& header) const {
    using Header = tpc::StreamHeader;
    const auto fault = [](ErrorKind kind, size_t offset, uint64_t value, uint64_t limit) {
      return ErrorRecord{.kind = kind,
                         .offset = static_cast<int64_t>(offset),
                         .value = static_cast<int64_t>(value),
                         .limit = static_cast<int64_t>(limit)};
    };
    if (header.magic != Header::kMagic) return fault(StreamError::kStreamHeader, 0, header.magic, Header::kMagic);
    if (header.version != Header::kVersion)
      return fault(StreamError::kStreamVersion, offsetof(Header, version), header.version, Header::kVersion);
    if (header.bytes != stream.bytes.size())
      return fault(StreamError::kStreamSize, offsetof(Header, bytes), stream.bytes.size(), header.bytes);
    if (header.bytes % 2 != 0)
      return fault(StreamError::kStreamHeader, offsetof(Header, bytes), header.bytes, header.bytes - 1);
    if (header.checksum != stream.state->checksum)
      return fault(StreamError::kStreamChecksum, offsetof(Header, checksum), stream.state->checksum, header.checksum);
    if (header.precision > tpc::Precision::kRounded) {
      return fault(StreamError::kStreamHeader, offsetof(Header, precision), static_cast<uint16_t>(header.precision),
                   static_cast<uint16_t>(tpc::Precision::kRounded));
    }
    return {};
  }

  // Returns the stream's fault, if it has one.
  LEVEE_HD ErrorRecord Open(uint32_t& tables_end) const {
    const auto size = static_cast<int64_t>(stream.bytes.size());
    const Span<const tpc::StreamHeader> headers = stream.bytes.As<const tpc::StreamHeader>();
    if (headers.empty())
      return {.kind = StreamError::kStreamHeader, .offset = size, .value = size, .limit = sizeof(tpc::StreamHeader)};
    const tpc::StreamHeader header = headers[0];
    if (const ErrorRecord fault = CheckHeader(header); fault.kind != ErrorKind{}) return fault;
    if (header.clusters == 0) {
      if (size == sizeof header) return {};
      return CorruptAt(sizeof header);
    }
    if (header.clusters > MostClustersIn(header.bytes)) return CorruptAt(offsetof(tpc::StreamHeader, clusters));
    AtomicMax(report.demand[0], header.clusters);
    if (header.clusters > capacity) {
      return {.kind = StreamError::kStreamClustersOverflow,
              .value = header.clusters,
              .limit = static_cast<int64_t>(capacity)};
    }
    tables_end = tpc::ReadShares(stream.bytes, stream.tables);
    if (tables_end == 0) return CorruptAt(sizeof header);
    stream.state->clusters = header.clusters;
    stream.state->precision = header.precision;
    return {};
  }
};

struct DecodeChunks {
  StreamView stream;
  Span<PlacedCluster> decoded;

  LEVEE_HD size_t count() const { return stream.chunked().chunks(); }
  LEVEE_HD void operator()(uint32_t chunk) const {
    const auto store = [&](uint32_t number, const tpc::Cluster& cluster, uint32_t place) {
      decoded.Store(number, {cluster, place});
      AtomicAdd(stream.state->in_row[place], 1);
    };
    if (!stream.chunked().Decode(chunk, stream.first_words.Load(chunk), store))
      AtomicMax(stream.state->inverted_bad_chunk, ~uint64_t{chunk});
  }
};

// Reports a chunk that failed, or else gives each row its place. It runs as one block.
struct PlaceRows {
  static constexpr int kThreads = 1024;
  using Shared = reduce::ScanShared<kThreads>;

  StreamView stream;
  Span<uint32_t>
      table_offsets;  // The first entry is where this frame's rows start, and the second is set to their end.
  tpc::FrameLog report;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    StreamState& state = *stream.state;
    if (thread.index() == 0) {
      if (state.inverted_bad_chunk != 0) {
        const uint64_t chunk = ~state.inverted_bad_chunk;
        report.log().Append({.kind = StreamError::kStreamCorrupt,
                             .offset = 2 * int64_t{stream.first_words.Load(chunk)},
                             .value = static_cast<int64_t>(chunk)});
        state.clusters = 0;
      }
      table_offsets[1] = table_offsets[0] + state.clusters;
    }
    if (state.inverted_bad_chunk != 0) return;
    reduce::WriteOffsets(thread, shared, {state.row_offsets.data(), state.row_offsets.size()},
                         [&](size_t row) { return row < tpc::kSectorRows ? state.in_row[row] : 0; });
    uint32_t longest = 0;
    ForEachInBlock(thread, tpc::kSectorRows, [&](size_t row) {
      longest = Max(longest, std::exchange(state.in_row[row], state.row_offsets[row]));
    });
    AtomicMax(state.longest_row, longest);
  }
};

}  // namespace levee::tpc_streams
