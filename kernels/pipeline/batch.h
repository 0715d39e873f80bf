// What a pipeline's Run works on. Every Span here is device memory.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>

#include "kernels/device/arena.h"
#include "kernels/guard/error_log.h"
#include "kernels/guard/span.h"
#include "kernels/pipeline/pipeline.h"

namespace levee {

class Batch {
 public:
  Stream& stream() const { return *stream_; }

  // The events lie in rising order, less than kEventAlignment apart.
  const Segments& events() const { return events_; }
  // Returns a copy of events().extents for the host to read.
  std::span<const Extent> host_extents() const { return host_extents_; }
  // Returns the sum of NeedsOf over the events.
  const EventNeeds& needs() const { return needs_; }

  const ErrorLog& errors() const { return errors_; }
  // Each buffer of the schema has its demand here: the most that one event wanted. It starts at zero; raise it with
  // AtomicMax.
  Span<uint64_t> demand() const { return demand_; }

  // Returns undefined memory that lasts until the next batch. It counts against EventNeeds::scratch_bytes;
  // kBatchOverhead covers the alignment of a few hundred calls, and one element more in each.
  template <class T>
  Span<T> Scratch(size_t count) const {
    return {reinterpret_cast<T*>(arena_->Take(count * sizeof(T)).data()), count};
  }

  // Returns scratch memory that holds zeros.
  template <class T>
  Span<T> ZeroedScratch(size_t count) const {
    const Span<T> scratch = Scratch<T>(count);
    stream_->Fill(scratch.data(), 0, count * sizeof(T));
    return scratch;
  }

  // ReuseScratch gives back what was taken since ScratchMark, for kernels that are queued later.
  size_t ScratchMark() const { return arena_->mark(); }
  void ReuseScratch(size_t mark) const {
    if (arena_->block().empty()) stream_->Wait();  // Separate buffers are freed at once.
    arena_->Rewind(mark);
  }

  // A column holds needs().rows[table] values. It is empty if the column is not selected.
  template <class T>
  Span<T> Column(int table, int column) const {
    const Span<std::byte> bytes = tables_.at(table).columns.at(column);
    if (bytes.size() != needs_.rows.at(table) * sizeof(T) && !bytes.empty()) {
      throw std::logic_error("a column is written with a type that its schema does not have");
    }
    return bytes.As<T>();
  }

  // Says where each event's rows of a table start, with the total last. Tables may share their offsets.
  void SetOffsets(int table, Span<const uint32_t> offsets) { tables_.at(table).offsets = offsets; }

  // Says that no kernel which is queued later writes a table's offsets or columns. In a large batch the table then goes
  // to the host beside those kernels.
  void SetComplete(int table) {
    if (!sends_tables_early_) return;
    tables_.at(table).mark = kFirstTableMark + table;
    stream_->Mark(kFirstTableMark + table);
  }

 private:
  friend class Lane;

  static constexpr int kFirstTableMark = Stream::kMarks - kMaxTables;

  struct Table {
    Span<const uint32_t> offsets;
    std::array<Span<std::byte>, kMaxColumns> columns;
    std::optional<int> mark;  // The table is complete once the stream has reached this mark.
  };

  Stream* stream_ = nullptr;
  Arena* arena_ = nullptr;
  bool sends_tables_early_ = false;
  Segments events_;
  std::span<const Extent> host_extents_;
  EventNeeds needs_;
  ErrorLog errors_;
  Span<uint64_t> demand_;
  std::array<Table, kMaxTables> tables_;
};

}  // namespace levee
