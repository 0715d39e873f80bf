// Entropy coding of the records: count the tokens, make the tables, code each chunk, and copy it to its
// place. The code is rANS, the range variant of asymmetric numeral systems: J. Duda, arXiv:1311.2540.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/reduce/place.h"
#include "kernels/tpc/compression/checksum.h"
#include "kernels/tpc/compression/compress.h"
#include "kernels/tpc/errors.h"

namespace levee::tpc {

struct Symbol {
  uint32_t entry = kNone;  // It counts the tokens of all tables, and is kNone for a field that the record lacks.
  uint32_t raw = 0, raw_bits = 0;
};

struct Encoding {
  CompressionSpace space;
  FrameClusters frame;
  CompressedColumn column;

  LEVEE_HD uint32_t chunks() const { return CeilDiv(frame.count(), kChunkRecords); }
  LEVEE_HD Span<uint8_t> bytes() const { return column.bytes.Sub(column.offsets[0], column.capacity); }
  LEVEE_HD Span<uint16_t> words() const { return bytes().As<uint16_t>(); }

  // Returns the slot that a chunk is first coded into. It has 64 bits for each record, which few chunks exceed.
  LEVEE_HD Span<uint16_t> DraftOf(uint32_t chunk) const {
    constexpr size_t kWords = size_t{4} * kChunkRecords;
    return space.drafts.Sub(chunk * kWords, kWords);
  }
  // Returns a chunk's words in the stream, once it has been placed.
  LEVEE_HD Span<uint16_t> PlaceOf(uint32_t chunk) const {
    const uint32_t start = chunk > 0 ? space.chunk_ends[chunk - 1] : space.state->chunks_start;
    return words().Sub(start, space.chunk_ends[chunk] - start);
  }

  // Returns what the coder knows before this record.
  LEVEE_HD RecentRecords RecentBefore(uint32_t record) const {
    RecentRecords recent;
    LEVEE_UNROLL
    for (uint32_t back = RecentRecords::kCount; back > 0; --back) {
      if (record % kChunkRecords >= back) recent.Add(Record(space.records[record - back]));
    }
    return recent;
  }

  LEVEE_HD std::array<Symbol, kFields> SymbolsOf(const Record& given, const RecentRecords& recent) const {
    std::array<Symbol, kFields> symbols{};
    const auto centring = [&](const Record&) { return given.centring(); };
    CodeRecord(given, recent, column.precision, centring, [&](int index, const Field& field, uint32_t value) {
      const Token token = field.TokenOf(value);
      symbols[index] = {field.table * kTokens + (token.token - field.shift) % kTokens,
                        value & ((1U << token.raw_bits) - 1), token.raw_bits};
      return value;
    });
    return symbols;
  }
};

struct CountTokens {
  static constexpr int kThreads = 256;
  static constexpr int kRecordsPerBlock = 32 * kThreads;
  using Shared = decltype(CompressionState::counts);

  Encoding encoding;

  LEVEE_HD void Count(uint32_t record, Shared& counts) const {
    const std::array<Symbol, kFields> symbols =
        encoding.SymbolsOf(Record(encoding.space.records[record]), encoding.RecentBefore(record));
    LEVEE_UNROLL
    for (int i = 0; i < kFields; ++i) {
      if (symbols[i].entry != kNone) AtomicAdd(counts[symbols[i].entry], 1);
    }
  }

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& counts) const {
    if (size_t{thread.block()} * kRecordsPerBlock >= encoding.frame.count()) return;
    ForEachInBlock(thread, counts.size(), [&](size_t i) { counts[i] = 0; });
    thread.SyncBlock();
    ForEachInGrid<kRecordsPerBlock>(thread, encoding.frame.count(), [&](size_t record) { Count(record, counts); });
    thread.SyncBlock();
    ForEachInBlock(thread, counts.size(), [&](size_t i) {
      if (counts[i] != 0) AtomicAdd(encoding.space.state->counts[i], counts[i]);
    });
  }
};

struct ShareOutTables {
  Encoding encoding;

  LEVEE_HD size_t count() const { return kTables; }
  LEVEE_HD void operator()(uint32_t table) const {
    const Span<const uint32_t> counts(&encoding.space.state->counts[size_t{table} * kTokens], kTokens);
    const Span<Share> shares(&encoding.space.state->shares[size_t{table} * kTokens], kTokens);
    uint64_t total = 0;
    uint32_t spare = 1U << kProbabilityBits;
    for (const uint32_t count : counts) {
      total += count;
      spare -= Min(count, 1);
    }
    // Each token that occurs has 1, and the rest goes by the running count, so that the sum is exact.
    uint64_t so_far = 0;
    for (uint32_t token = 0, used = 0, start = 0; token < kTokens; ++token) {
      if (counts[token] == 0) continue;
      so_far += counts[token];
      const auto end = static_cast<uint32_t>(++used + so_far * spare / total);
      shares[token] = {static_cast<uint16_t>(start), static_cast<uint16_t>(end - start)};
      start = end;
    }
  }
};

// Writes a table, or as much of it as `out` has room for, and returns its bytes.
LEVEE_HD uint32_t WriteTable(Span<const Share> shares, Span<uint8_t> out) {
  uint32_t first = 0, end = kTokens, bytes = 0;
  while (end > 0 && shares[end - 1].size == 0) --end;
  while (first < end && shares[first].size == 0) ++first;
  out.Store(bytes++, first);
  out.Store(bytes++, end - first);
  for (const Share& share : shares.Sub(first, end - first)) {
    if (share.size >= 0x80) out.Store(bytes++, 0x80 | share.size >> 8);
    out.Store(bytes++, share.size & 0xFF);
  }
  return bytes;
}

// rANS works backwards, so this one writes from the end of `out`. Words that do not fit are only counted.
class ChunkWriter {
 public:
  LEVEE_HD explicit ChunkWriter(Span<uint16_t> out) : out_(out) {}

  LEVEE_HD void Put(const Symbol& symbol, const Share& share) {
    if (symbol.raw_bits > kMaxRawBits) PutRaw(symbol.raw >> kMaxRawBits, symbol.raw_bits - kMaxRawBits);
    if (symbol.raw_bits > 0) PutRaw(symbol.raw % (1U << kMaxRawBits), Min(symbol.raw_bits, kMaxRawBits));
    if (state_ >> (32 - kProbabilityBits) >= share.size) Spill();
    state_ = (state_ / share.size << kProbabilityBits) + state_ % share.size + share.start;
  }

  // Returns the count of words.
  LEVEE_HD uint32_t Finish() {
    Spill();
    Spill();
    return words_;
  }

 private:
  LEVEE_HD void PutRaw(uint32_t value, uint32_t bits) {
    if (state_ >> (32 - bits) != 0) Spill();
    state_ = state_ << bits | value;
  }

  LEVEE_HD void Spill() {
    if (++words_ <= out_.size()) out_[out_.size() - words_] = state_ & 0xFFFF;
    state_ >>= 16;
  }

  Span<uint16_t> out_;
  uint32_t words_ = 0;
  uint32_t state_ = kLowestState;
};

// Codes each chunk into its draft. Once they are placed, it codes again those that were too long for that.
struct CodeChunks {
  Encoding encoding;
  bool placed;

  LEVEE_HD size_t count() const { return placed ? encoding.space.state->stored_chunks : encoding.chunks(); }
  LEVEE_HD void operator()(uint32_t chunk) const {
    const CompressionSpace& space = encoding.space;
    Span<uint16_t> out = encoding.DraftOf(chunk);
    if (placed && encoding.PlaceOf(chunk).size() <= out.size()) return;
    if (placed) out = encoding.PlaceOf(chunk);
    ChunkWriter writer(out);
    const Span<const Record> records =
        space.records.Sub(0, encoding.frame.count()).Sub(size_t{chunk} * kChunkRecords, kChunkRecords);
    // The window has a record and then those before it, so each is read once. Before the chunk they are zeros.
    std::array<Record, RecentRecords::kCount + 2> window;
    LEVEE_UNROLL
    for (size_t back = 0; back < window.size(); ++back) window[back] = records.Load(records.size() - 1 - back, {});
    for (size_t left = records.size(); left > 0; --left) {
      RecentRecords recent;
      LEVEE_UNROLL
      for (uint32_t back = RecentRecords::kCount; back > 0; --back) recent.Add(window[back]);
      const std::array<Symbol, kFields> symbols = encoding.SymbolsOf(window[0], recent);
      LEVEE_UNROLL
      for (size_t back = 1; back < window.size(); ++back) window[back - 1] = window[back];
      window.back() = records.Load(left - 1 - window.size(), {});
      std::array<Share, kFields> shares;
      LEVEE_UNROLL
      for (int i = 0; i < kFields; ++i)
        shares[i] = space.state->shares[symbols[i].entry != kNone ? symbols[i].entry : 0];
      LEVEE_UNROLL
      for (int i = kFields - 1; i >= 0; --i) {
        if (symbols[i].entry != kNone) writer.Put(symbols[i], shares[i]);
      }
    }
    const uint32_t words = writer.Finish();
    if (!placed) space.chunk_ends[chunk] = words;
  }
};

// A warp copies a chunk from its draft, and writes its entry in the index.
struct CopyChunks {
  Encoding encoding;

  LEVEE_HD size_t count() const { return encoding.space.state->stored_chunks; }
  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, uint32_t chunk) const {
    const Span<uint16_t> draft = encoding.DraftOf(chunk), out = encoding.PlaceOf(chunk);
    const size_t index_start = encoding.space.state->stored_words - count();
    if (thread.rank_in_warp() == 0) encoding.words().Store(index_start + chunk, out.size());
    if (out.size() > draft.size()) return;
    const Span<uint16_t> coded = draft.Sub(draft.size() - out.size());
    for (uint32_t i = thread.rank_in_warp(); i < out.size(); i += Thread::kWarp) out[i] = coded[i];
  }
};

// Writes the tables and the header. The chunks that do not fit are left out, and the rest is a valid stream.
// This kernel runs as one block.
struct PlaceChunks {
  static constexpr int kThreads = kLonePlacingThreads;
  struct Shared {
    reduce::ScanShared<kThreads> scan;
    decltype(CompressionState::shares) shares;  // One thread goes through a table, which is faster from here.
  };

  Encoding encoding;
  FrameLog report;

  LEVEE_HD void Finish(uint32_t wanted_words) const {
    encoding.column.offsets[1] = encoding.column.offsets[0];
    if (encoding.column.failed != nullptr && *encoding.column.failed) return;
    CompressionState& state = *encoding.space.state;
    const Span<uint16_t> words = encoding.words();
    const Span<uint32_t> ends = encoding.space.chunk_ends;
    const auto words_with = [&](uint32_t chunks) { return ends[chunks - 1] + chunks; };  // The index counts too.
    state.stored_chunks = reduce::SegmentOf(words.size(), encoding.chunks() + 1, words_with);
    state.stored_words = state.stored_chunks > 0 ? words_with(state.stored_chunks) : kHeaderWords;
    if (words.size() < kHeaderWords) state.stored_words = 0;
    const auto header = BitCast<std::array<uint16_t, kHeaderWords>>(
        StreamHeader{.precision = encoding.column.precision,
                     .clusters = Min(encoding.frame.count(), state.stored_chunks * kChunkRecords),
                     .bytes = 2 * state.stored_words});
    for (uint32_t i = 0; i < kHeaderWords; ++i) words.Store(i, header[i]);
    encoding.column.offsets[1] += 2 * state.stored_words;

    const int64_t wanted = int64_t{2} * wanted_words;
    AtomicMax(report.demand[0], wanted);
    if (wanted_words == state.stored_words) return;
    report.log().Append({.kind = TpcError::kCompressedOverflow, .value = wanted, .limit = encoding.column.capacity});
  }

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const CompressionSpace& space = encoding.space;
    ForEachInBlock(thread, shared.shares.size(), [&](size_t i) { shared.shares[i] = space.state->shares[i]; });
    thread.SyncBlock();
    const auto shares = [&](size_t table) { return Span<const Share>(&shared.shares[table * kTokens], kTokens); };
    const uint32_t tables_end = reduce::PlaceInBlock(
        thread, shared.scan, encoding.chunks() > 0 ? kTables : 0, sizeof(StreamHeader),
        [&](uint32_t table) { return WriteTable(shares(table), {}); },
        [&](uint32_t table, uint32_t offset, uint32_t) { WriteTable(shares(table), encoding.bytes().Sub(offset)); });
    const uint32_t words = reduce::PlaceInBlock(
        thread, shared.scan, encoding.chunks(), CeilDiv(tables_end, 2), [&](uint32_t i) { return space.chunk_ends[i]; },
        [&](uint32_t i, uint32_t offset, uint32_t size) { space.chunk_ends[i] = offset + size; });
    thread.SyncBlock();
    if (thread.index() != 0) return;
    if (tables_end % 2 != 0) encoding.bytes().Store(tables_end, 0);
    space.state->chunks_start = CeilDiv(tables_end, 2);
    Finish(words + encoding.chunks());
  }
};

struct SumWords {
  Encoding encoding;

  LEVEE_HD size_t count() const { return CeilDiv(encoding.space.state->stored_words, kSummedByWarp); }
  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, uint32_t part) const {
    CompressionState& state = *encoding.space.state;
    AddToChecksum(thread, encoding.words().Sub(0, state.stored_words), part, state.checksum);
  }
};

struct WriteChecksum {
  Encoding encoding;

  LEVEE_HD size_t count() const { return kHeaderWords - kChecksumWord; }
  LEVEE_HD void operator()(uint32_t word) const {
    encoding.words().Store(kChecksumWord + word, encoding.space.state->checksum >> (16 * word) & 0xFFFF);
  }
};

}  // namespace levee::tpc
