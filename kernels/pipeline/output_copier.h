// Brings the products of one batch from the device to pinned host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernels/device/device.h"
#include "kernels/pipeline/copy_out.h"
#include "kernels/pipeline/products.h"

namespace levee {

class OutputCopier {
 public:
  // This says how many rows of an array are filled. The count lies on the device, in an array that goes to the host
  // whole.
  struct Rows {
    const uint32_t* count = nullptr;
    uint64_t count_at = 0;  // The count's copy lies at this byte of the output block.
    size_t row_bytes = 0;
  };

  // Lanes share the bus and the GPU, so the fastest copy for one batch is not always the best for the server.
  enum class CopyMode : uint8_t {
    kFastest,     // The products leave as soon as they can.
    kThrottled,   // The bus is the bottleneck, so a few blocks copy large products and leave room for uploads.
    kBackground,  // The batch gives way to others, so the copy engine does the work and takes no block from them.
  };

  explicit OutputCopier(Stream& stream) : stream_(stream) {}

  // `output` starts with its ProductDirectory.
  void Start(std::span<std::byte> output);
  // Each of these notes an array that has to reach `place` in the output block, unless it lies there. With a
  // `mark`, the array is complete once the stream has reached that, and its count has the same mark.
  void AddWhole(Span<const std::byte> from, uint64_t place, std::optional<int> mark = {}) {
    arrays_.push_back({from, place, {}, nullptr, mark});
  }
  void AddRows(Span<const std::byte> from, uint64_t place, const Rows& rows) { arrays_.push_back({from, place, rows}); }
  // A column's `place` lies in the directory, and is changed if the columns go to the column buffer.
  void AddColumn(Span<const std::byte> from, uint64_t& place, const Rows& rows, std::optional<int> mark) {
    if (place != 0) arrays_.push_back({from, place, rows, &place, mark});
  }

  // Queues the copies. `max_bytes` is the size of the arrays together.
  void Send(size_t max_bytes, std::span<std::byte> column_buffer, CopyMode mode);

 private:
  struct Array {
    Span<const std::byte> from;
    uint64_t place;
    Rows rows;
    uint64_t* column_place = nullptr;
    std::optional<int> mark;
    std::byte* sent_to = nullptr;  // SendEarly has copied the array there.
  };

  // Returns an array's filled rows, which are known once the whole arrays have arrived.
  Span<const std::byte> Filled(const Array& array) const;
  void SendEarly(std::span<std::byte> column_buffer);
  bool PlaceColumnsIn(std::span<std::byte> buffer);
  void Queue(Span<const std::byte> from, std::byte* to, const Rows& rows);
  void Flush(size_t blocks);

  Stream& stream_;
  std::span<std::byte> output_;
  std::vector<Array> arrays_;
  std::vector<Transfer> queued_;
};

}  // namespace levee
