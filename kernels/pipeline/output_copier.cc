#include "kernels/pipeline/output_copier.h"

#include <algorithm>

#include "kernels/pipeline/lane.h"

namespace levee {
namespace {

// Up to this much room for products, what counts is how soon they are out, so every array gets blocks of its own.
constexpr size_t kSmallBytes = 4 << 20;
// On a full bus the copy engine, or many blocks, write so fast that the other lanes' reads starve, and on some hosts
// both ways together then carry less. Beside heavy kernels, though, so few blocks are slow.
constexpr size_t kThrottledBlocks = 3;
constexpr size_t kCopyEngine = 0;

// Returns where a column goes in a buffer that is used up to `end`. A place of 0 would stand for absent.
uint64_t NextPlaceIn(std::span<std::byte> buffer, uint64_t end) {
  const auto address = reinterpret_cast<uintptr_t>(buffer.data());
  return RoundUp(address + Max<uint64_t>(end, 1), kColumnAlignment) - address;
}

}  // namespace

void OutputCopier::Start(std::span<std::byte> output) {
  output_ = output;
  arrays_.clear();
  queued_.clear();
}

void OutputCopier::Send(size_t max_bytes, std::span<std::byte> column_buffer, CopyMode mode) {
  if (max_bytes < kMinColumnBufferBytes) column_buffer = {};
  if (mode == CopyMode::kBackground) SendEarly(column_buffer);
  size_t blocks = kCopyEngine;
  if (mode == CopyMode::kThrottled) blocks = kThrottledBlocks;
  if (max_bytes <= kSmallBytes) blocks = SIZE_MAX;
  if (mode == CopyMode::kBackground || stream_.backend() == Backend::kCpu) blocks = kCopyEngine;
  const auto reach = [&](std::span<std::byte> pinned) {
    return blocks == kCopyEngine ? pinned.data() : stream_.Mapped(pinned.data());
  };
  std::byte* const output = reach(output_);
  // The kernel reads the counts where they are, which saves a wait.
  const bool at_once = blocks != kCopyEngine && column_buffer.empty();
  for (const Array& array : arrays_) {
    if (array.sent_to != nullptr) continue;
    if (at_once || array.rows.count == nullptr) Queue(array.from, output + array.place, array.rows);
  }
  Flush(blocks);
  if (at_once) return;
  stream_.Wait();
  std::byte* const buffer = !column_buffer.empty() && PlaceColumnsIn(column_buffer) ? reach(column_buffer) : nullptr;
  for (const Array& array : arrays_) {
    if (array.rows.count == nullptr) continue;
    const bool to_buffer = buffer != nullptr && array.column_place != nullptr;
    std::byte* const to = to_buffer ? buffer + *array.column_place : output + array.place;
    if (to != array.sent_to) Queue(Filled(array), to, {});
  }
  Flush(blocks);
}

// Copies the arrays that have a mark, while later kernels run. They take the first places in the column buffer. If the
// others turn out not to fit there, they are copied again.
void OutputCopier::SendEarly(std::span<std::byte> column_buffer) {
  std::stable_partition(arrays_.begin(), arrays_.end(), [](const Array& array) { return array.mark.has_value(); });
  uint64_t end = 0;
  for (Array& array : arrays_) {
    if (!array.mark) return;
    const Span<const std::byte> from = array.rows.count != nullptr ? Filled(array) : array.from;
    std::byte* to = output_.data() + array.place;
    if (array.column_place != nullptr && !column_buffer.empty()) {
      const uint64_t place = NextPlaceIn(column_buffer, end);
      end = place + from.size();
      if (end <= column_buffer.size()) to = column_buffer.data() + place;
    }
    stream_.CopyAtMark(*array.mark, to, from.data(), from.size());
    array.sent_to = to;
  }
}

Span<const std::byte> OutputCopier::Filled(const Array& array) const {
  return array.from.Sub(
      0, *reinterpret_cast<const uint32_t*>(output_.data() + array.rows.count_at) * array.rows.row_bytes);
}

// Packs them one after another. Returns false, and changes nothing, if they do not fit.
bool OutputCopier::PlaceColumnsIn(std::span<std::byte> buffer) {
  for (const bool fits : {false, true}) {
    uint64_t end = 0;
    for (const Array& array : arrays_) {
      if (array.column_place == nullptr) continue;
      const uint64_t place = NextPlaceIn(buffer, end);
      end = place + Filled(array).size();
      if (fits) *array.column_place = place;
    }
    if (end > buffer.size()) return false;
  }
  reinterpret_cast<ProductDirectory*>(output_.data())->columns_in_buffer = true;
  return true;
}

void OutputCopier::Queue(Span<const std::byte> from, std::byte* to, const Rows& rows) {
  if (!from.empty() && from.data() != to)
    queued_.push_back({from, to, rows.count, static_cast<uint32_t>(rows.row_bytes)});
}

void OutputCopier::Flush(size_t blocks) {
  CopyOut kernel{};
  for (const Transfer& transfer : queued_) {
    if (blocks == kCopyEngine) {
      stream_.Copy(transfer.to, transfer.from.data(), transfer.from.size());
      continue;
    }
    kernel.transfers.at(kernel.count++) = transfer;
    if (kernel.count < CopyOut::kMaxTransfers && &transfer != &queued_.back()) continue;
    Launch(stream_, Min(blocks, size_t{kernel.count} * CopyOut::kBlocksPerTransfer), kernel);
    kernel.count = 0;
  }
  queued_.clear();
}

}  // namespace levee
