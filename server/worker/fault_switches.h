// The switches cause faults on demand, for drills. A worker obeys them only under `levee-server
// --enable-fault-switches`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/device/device.h"
#include "kernels/guard/span.h"

namespace levee::server {

// An event that starts with one of these brings its fault about whenever it is run.
inline constexpr std::string_view kTrapSwitch = "LEVEE-FAULT trap";          // A GPU gets a sticky error.
inline constexpr std::string_view kAbortSwitch = "LEVEE-FAULT abort";        // The process crashes.
inline constexpr std::string_view kHangSwitch = "LEVEE-FAULT hang";          // The batch never ends.
inline constexpr std::string_view kHardwareSwitch = "LEVEE-FAULT hardware";  // The device of worker 0 fails.
// The batch sleeps for the milliseconds that follow, in decimal.
inline constexpr std::string_view kSleepSwitch = "LEVEE-FAULT sleep ";
// The rest of the event's first line is a path, and the batch waits for as long as that file exists.
inline constexpr std::string_view kHoldSwitch = "LEVEE-FAULT hold ";

// Such an event makes the worker allocate device memory, which the metric levee_allocations_since_ready has to show.
inline constexpr std::string_view kAllocateSwitch = "LEVEE-FAULT allocate";

// From now on, SIGUSR1 makes the next batch trap, and SIGUSR2 makes it report a hardware fault.
void ArmFaultSignals();

// The worker calls this before it runs a batch.
void ObeyFaultSwitches(uint32_t worker, std::span<const std::byte> input, std::span<const Extent> events,
                       Device& device, Stream& stream);

}  // namespace levee::server
