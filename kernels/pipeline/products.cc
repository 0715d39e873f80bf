#include "kernels/pipeline/products.h"

#include <stdexcept>

namespace levee {
namespace {

// The block may come from a process that failed, so no place in it is trusted.
template <class T>
std::span<const T> Inside(std::span<const std::byte> block, uint64_t place, size_t count) {
  if (place > block.size() || count > (block.size() - place) / sizeof(T) || place % alignof(T) != 0) {
    throw CorruptProducts("the products point outside their block");
  }
  return {reinterpret_cast<const T*>(block.data() + place), count};
}

}  // namespace

template <class T>
std::span<const T> Products::At(uint64_t place, size_t count) const {
  return Inside<T>(block_, place, count);
}

Products::Products(std::span<const std::byte> block, std::span<const std::byte> column_buffer)
    : block_(block),
      directory_(At<ProductDirectory>(0, 1).data()),
      columns_(directory_->columns_in_buffer ? column_buffer : block) {}

uint64_t Products::Demand(int buffer) const {
  return At<uint64_t>(directory_->demand_at + buffer * sizeof(uint64_t), 1)[0];
}

EventErrors Products::Errors(uint32_t event) const {
  const ErrorCount count = At<ErrorCount>(directory_->counts_at + event * sizeof(ErrorCount), 1)[0];
  if (count.count == 0) return {.flags = count.flags};
  const uint32_t kept = Min(count.count, directory_->records_per_event);
  EventErrors errors{count.count, At<ErrorRecord>(directory_->records_at + count.first * sizeof(ErrorRecord), kept)};
  errors.flags = count.flags;
  if (count.count > kept && directory_->dropped_at != 0) {
    errors.dropped = At<DroppedErrors>(directory_->dropped_at + event * sizeof(DroppedErrors), 1).data();
  }
  return errors;
}

std::span<const uint32_t> Products::Offsets(int table) const {
  const uint64_t place = directory_->tables.at(table).offsets_at;
  if (place == 0) throw CorruptProducts("the table was not selected");
  return At<uint32_t>(place, size_t{events()} + 1);
}

std::span<const std::byte> Products::Column(int table, int column, uint32_t first, uint32_t count) const {
  const std::span<const uint32_t> offsets = Offsets(table);
  const uint64_t place = directory_->tables.at(table).column_at.at(column);
  if (place == 0 || size_t{first} + count > events()) throw CorruptProducts("the column or event was not selected");
  const size_t width = directory_->tables.at(table).width.at(column);
  return Inside<std::byte>(columns_, place + offsets[first] * width, (offsets[first + count] - offsets[first]) * width);
}

}  // namespace levee
