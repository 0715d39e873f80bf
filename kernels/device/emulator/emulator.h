// The lockstep emulator is for tests. It runs the code that a GPU runs: each thread is a fibre, barriers and shuffles
// are real, and blocks and threads take turns in shuffled order. Shared memory starts as garbage.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/device/device.h"

namespace levee {

// `warp_width` is 32 or 64.
std::unique_ptr<Device> OpenEmulator(int warp_width, uint32_t seed = 1);

}  // namespace levee
