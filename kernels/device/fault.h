// Trap causes a kernel fault on demand, for drills.
#pragma once

#include "kernels/device/device.h"

namespace levee {

// Throws a DeviceError of cause kKernel. On a GPU a kernel really traps, so the context is lost.
[[noreturn]] void Trap(Stream& stream);

}  // namespace levee
