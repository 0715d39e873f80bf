// The decoder turns a frame's raw pages into digits.
#pragma once

#include <cstdint>

#include "kernels/tpc/decode/lost_pages.h"
#include "kernels/tpc/decode/page.h"
#include "kernels/tpc/digits.h"

namespace levee::tpc {

// These return the task's capacity, or less if a frame of `bytes` cannot hold that many items.
uint64_t PageCapacity(const Task& task, uint64_t bytes);
uint64_t DigitCapacity(const Task& task, uint64_t bytes);
uint64_t HeartbeatCapacity(const Task& task);

uint64_t DecodeScratchBytes(const Task& task, uint64_t bytes);

// Fills `pages`, which has PageCapacity entries, `heartbeats`, which has HeartbeatCapacity, and job.frame.
FrameDigits Decode(const FrameJob& job, Span<Page> pages, Heartbeats heartbeats);

// Call it after all other stages, so that a storm of these records crowds out none of an overflow.
void ReportPageFaults(const FrameJob& job, Span<const Page> pages, Heartbeats heartbeats,
                      Span<const uint32_t> duplicates);

// `offsets` are those of the table `frames`, for the whole batch.
void WriteFrameTable(const FrameJob& job, Span<uint32_t> offsets);

}  // namespace levee::tpc
