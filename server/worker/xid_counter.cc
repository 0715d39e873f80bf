#include "server/worker/xid_counter.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "server/base/ticker.h"
#include "server/worker/nvml.h"

namespace levee::server {
namespace {

// A faulty kernel causes these: an exception of the engine, a page fault, and the stop of its context. NVIDIA's catalog
// of Xids has the numbers.
constexpr std::array<uint64_t, 3> kXidsOfKernels{13, 31, 43};
constexpr Milliseconds kLongestXidWait{1000};
constexpr Milliseconds kPauseAfterNvmlFails{5000};

}  // namespace

XidCounter::XidCounter() {
  const std::string uuid = UuidOfOpenGpu();
  if (uuid.empty()) return;
  thread_ = std::jthread([this, uuid](const std::stop_token& stop) {
    do {
      CountUntilNvmlFails(uuid, stop);
    } while (SleepFor(kPauseAfterNvmlFails, stop));
  });
}

void XidCounter::CountUntilNvmlFails(const std::string& uuid, const std::stop_token& stop) try {
  for (Nvml nvml(uuid); !stop.stop_requested();) {
    if (const std::optional<uint64_t> xid = nvml.NextXid(kLongestXidWait))
      ++(std::ranges::count(kXidsOfKernels, *xid) > 0 ? of_kernels_ : others_);
  }
} catch (const std::runtime_error&) {
  // CUDA still reports every fault, and GpuMeter tells the operator of an NVML that does not work.
}

}  // namespace levee::server
