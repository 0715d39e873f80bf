// Cuts a frame between its sectors, which are decoded and clustered independently.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/pipeline/pipeline.h"

namespace levee::tpc {

// A piece costs a few milliseconds however small it is, so smaller sectors go together.
inline constexpr uint64_t kLeastPieceBytes = 4 << 20;

// Null if the task needs the whole frame at once, or the frame is too small to gain.
std::unique_ptr<Cutter> NewSectorCutter(uint64_t frame_bytes, const Task& task);

}  // namespace levee::tpc
