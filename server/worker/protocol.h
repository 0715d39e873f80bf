// What the front end and a worker tell each other. Both are the same program, so the structs travel as they are.
//
// On the control link: Setup and Started, then Ping and Pong. On each lane's link: BatchRequest and BatchResult, in
// turn.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/device/device.h"
#include "kernels/pipeline/pipeline.h"
#include "server/worker/fixed_text.h"
#include "server/worker/gpu_reading.h"

namespace levee::server {

inline constexpr uint32_t kMaxLanes = 64;
inline constexpr uint32_t kMaxRegions = 24;
inline constexpr uint32_t kMaxBatchEvents = 1 << 16;
// Of all names and values together, with a byte after each.
inline constexpr size_t kMaxOptionsBytes = 8192;

// Comes with descriptors: the input pool, the conditions, for each lane its block and its link, the regions, and the
// pool of answers. The worker's input is the input pool with these last two after it.
struct Setup {
  Backend backend = Backend::kCpu;
  int ordinal = 0;
  uint32_t worker = 0;
  uint32_t lanes = 0;
  uint64_t arena_bytes = 0;
  bool fault_switches = false;
};

struct Started {
  enum class Result : uint8_t { kReady, kNoDevice, kFailed };

  Result result = Result::kFailed;
  FixedText<256> text;  // The device's name, or what went wrong.
  uint64_t device_bytes = 0;
};

struct Ping {};

struct Pong {
  uint64_t allocations = 0;
  GpuReading gpu;
};

// The events are listed in the lane's block.
struct BatchRequest {
  uint32_t pipeline = 0;
  uint32_t events = 0;  // 0 warms the lane up.
  bool in_reserve = false;
  std::chrono::microseconds spin{};  // For the next order, before the lane sleeps.
  Selection selection;
  std::array<uint64_t, kMaxBuffers> capacity{};
  Extent column_room;  // Of the input. If it is not empty, the columns may go there.
  Extent conditions;
  uint64_t conditions_generation = 0;
  FixedText<kMaxOptionsBytes> options;  // Each name and value ends with a zero byte.
};

struct BatchResult {
  enum class Result : uint8_t {
    kDone,
    kKernelFault,    // An event may have caused it.
    kHardwareFault,  // None has.
  };

  Result result = Result::kDone;
  FixedText<256> problem;
};

// The memory that one lane shares with the front end: where a batch's events lie in the pool, then its products.
class LaneBlock {
 public:
  static constexpr size_t kListBytes = kMaxBatchEvents * sizeof(Extent);

  explicit LaneBlock(std::span<std::byte> bytes) : bytes_(bytes) {}

  std::span<Extent> events() const { return {reinterpret_cast<Extent*>(bytes_.data()), kMaxBatchEvents}; }
  std::span<std::byte> output() const { return bytes_.subspan(kListBytes); }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace levee::server
