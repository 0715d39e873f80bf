// No setting can raise these limits.
#pragma once

#include <cstddef>
#include <cstdint>

namespace levee::server {

inline constexpr uint32_t kMaxWorkers = 64;
inline constexpr uint32_t kMaxLanes = 64;
inline constexpr uint32_t kMaxRegions = 24;
inline constexpr uint32_t kMaxBatchEvents = 1 << 16;
// The limit counts all names and values of a request's options, with a byte after each.
inline constexpr size_t kMaxOptionsBytes = 8192;
// Captures wait for the disk up to this total. A larger one is taken only if none is waiting.
inline constexpr uint64_t kMaxWaitingCaptureBytes = 64 << 20;

}  // namespace levee::server
