// Runs batches of any pipeline on one stream, in memory that is reserved once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "kernels/device/device.h"
#include "kernels/pipeline/pipeline.h"
#include "kernels/pipeline/products.h"

namespace levee {

// A footprint is the memory that work takes. A batch fits if kBatchOverhead and the footprints of its events together
// fit the lane's arena and the output block.
struct Footprint {
  uint64_t device_bytes = 0;
  uint64_t output_bytes = 0;
  uint64_t shared_bytes = 0;  // Work in one batch shares this much of `device_bytes`.

  // Returns the footprint of both in one batch.
  Footprint operator+(const Footprint& more) const {
    return {device_bytes + more.device_bytes - Min(shared_bytes, more.shared_bytes), output_bytes + more.output_bytes,
            Max(shared_bytes, more.shared_bytes)};
  }
};

inline constexpr Footprint kBatchOverhead{256 << 10, 128 << 10};

// A batch with an event above this size takes so long that it has to give way to others.
inline constexpr uint64_t kLargeEventBytes = 32 << 20;

// Products that can be this large are worth sending to a column buffer, where each column starts at such a multiple.
inline constexpr size_t kMinColumnBufferBytes = 1 << 20;
inline constexpr size_t kColumnAlignment = 256;

Footprint FootprintOf(const Pipeline& pipeline, const Task& task, uint64_t event_bytes);
// Returns the most that the selected columns of such an event take.
uint64_t ColumnBytesOf(const Schema& schema, const Selection& selection, const EventNeeds& needs);

// One host thread uses a lane at a time. Its calls throw DeviceError, and std::length_error if a batch does not fit.
class Lane {
 public:
  // For `arena_bytes`, memory checkers want kSeparateBuffers: every buffer is then an allocation of its exact size.
  static constexpr size_t kSeparateBuffers = 0;

  Lane(Device& device, size_t arena_bytes);
  ~Lane();
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  // Copies the events in, runs the pipeline, and returns when the products are in `output`.
  // `events` are one or more ranges of `input`, in any order, each at a multiple of kEventAlignment. Ranges that
  // follow each other travel in one copy. `input` and `output` are pinned and aligned to kEventAlignment.
  // The columns may go to the pinned `column_buffer` in place of `output`, if they fit. It is never read, so it can be
  // memory that others write to.
  Products Run(const Pipeline& pipeline, const Task& task, std::span<const std::byte> input,
               std::span<const Extent> events, std::span<std::byte> output, std::span<std::byte> column_buffer = {});

  // These are the three steps of Run. Compute can be repeated on what was uploaded. Only Download waits for kernels.
  void Upload(std::span<const std::byte> input, std::span<const Extent> events, std::span<std::byte> output);
  void Compute(const Pipeline& pipeline, const Task& task);
  Products Download(std::span<std::byte> column_buffer = {});

  // Fills the arena with a byte, to show that products do not depend on what it held.
  void Poison(uint8_t byte);

  Stream& stream();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Runs a small event through the lane with every table selected, so that the first real batch is not slower than the
// later ones. `task` carries the conditions and the capacities. `block` is pinned and may be overwritten.
void WarmUp(Lane& lane, const Pipeline& pipeline, Task task, std::span<std::byte> block);

}  // namespace levee
