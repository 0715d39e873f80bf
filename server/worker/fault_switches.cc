#include "server/worker/fault_switches.h"

#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "kernels/device/fault.h"

namespace levee::server {
namespace {

std::atomic<int> pending_signal = 0;

[[noreturn]] void FailHardware() {
  throw DeviceError(DeviceError::Cause::kHardware, "the device reported a fault, as the drill asked");
}

}  // namespace

void ArmFaultSignals() {
  for (const int signal : {SIGUSR1, SIGUSR2}) std::signal(signal, [](int number) { pending_signal = number; });
}

void ObeyFaultSwitches(uint32_t worker, std::span<const std::byte> input, std::span<const Extent> events,
                       Device& device, Stream& stream) {
  const int signal = pending_signal.exchange(0);
  if (signal == SIGUSR1) Trap(stream);
  if (signal == SIGUSR2) FailHardware();
  for (const Extent& extent : events) {
    const std::string_view event(reinterpret_cast<const char*>(input.data()) + extent.offset, extent.size);
    if (event.starts_with(kTrapSwitch)) Trap(stream);
    if (event.starts_with(kAllocateSwitch)) device.Allocate(event.size());
    if (event.starts_with(kAbortSwitch)) std::abort();
    if (event.starts_with(kHardwareSwitch) && worker == 0) FailHardware();
    while (event.starts_with(kHangSwitch)) std::this_thread::sleep_for(std::chrono::hours(1));
    if (event.starts_with(kHoldSwitch)) {
      const std::filesystem::path path(event.substr(0, event.find('\n')).substr(kHoldSwitch.size()));
      for (std::error_code error; std::filesystem::exists(path, error);)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (event.starts_with(kSleepSwitch)) {
      uint32_t milliseconds = 0;
      std::from_chars(event.data() + kSleepSwitch.size(), event.data() + event.size(), milliseconds);
      std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    }
  }
}

}  // namespace levee::server
