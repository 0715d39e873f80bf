// The answer to a batch, in one block of host memory. The block holds no pointers, so another process can read it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <stdexcept>
#include "kernels/guard/error_log.h"
#include "kernels/pipeline/schema.h"

namespace levee {

struct BatchTimes {
  double copy_in_seconds = 0;
  double kernel_seconds = 0;
  double copy_out_seconds = 0;
};

// The directory lies at the start of the block. Places are byte offsets in the block; 0 stands for absent.
struct ProductDirectory {
  struct Table {
    uint64_t offsets_at;
    std::array<uint64_t, kMaxColumns> column_at;
    std::array<uint8_t, kMaxColumns> width;
  };

  uint32_t events;
  uint32_t records_per_event;
  uint64_t demand_at;
  uint64_t counts_at;
  uint64_t records_at;
  uint64_t dropped_at;
  std::array<Table, kMaxTables> tables;
  BatchTimes times;
  bool columns_in_buffer;  // Each `column_at` is then a place in the column buffer that Lane::Run was given.
};

struct EventErrors {
  uint32_t count = 0;                      // The count is exact, even if records were dropped.
  std::span<const ErrorRecord> records;    // The first records are kept, in the pipeline's order.
  const DroppedErrors* dropped = nullptr;  // The pointer is null if every record was kept.
  uint32_t flags = 0;                      // Each of the schema's event_flags has a bit.
};

// The block contradicts itself or the task, which only a kernel that went wrong can cause.
class CorruptProducts : public std::out_of_range {
 public:
  using std::out_of_range::out_of_range;
};

// This is a view of the block that Lane::Run filled. It is valid until the block is used again. Its methods throw
// CorruptProducts.
class Products {
 public:
  explicit Products(std::span<const std::byte> block, std::span<const std::byte> column_buffer = {});

  uint32_t events() const { return directory_->events; }
  const BatchTimes& times() const { return directory_->times; }
  // Returns the most that any event of the batch wanted of a buffer of the schema.
  uint64_t Demand(int buffer) const;

  EventErrors Errors(uint32_t event) const;

  // Returns the offsets of a selected table: event e has rows [offsets[e], offsets[e + 1]). A failed event has none.
  std::span<const uint32_t> Offsets(int table) const;
  // Returns the bytes of a selected column: the little-endian values of `count` events, starting at `first`.
  std::span<const std::byte> Column(int table, int column, uint32_t first, uint32_t count) const;

 private:
  template <class T>
  std::span<const T> At(uint64_t place, size_t count) const;

  std::span<const std::byte> block_;
  const ProductDirectory* directory_;
  std::span<const std::byte> columns_;
};

}  // namespace levee
