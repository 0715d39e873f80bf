#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/device/device.h"
#include "server/worker/gpu_reading.h"

namespace levee::server {

enum class WorkerState : uint8_t { kStarting, kReady, kDown, kRetired, kStandby };
inline constexpr std::array<std::string_view, 5> kWorkerStateNames{"starting", "ready", "down", "retired", "standby"};

enum class FaultCause : uint8_t {
  kKernel,    // A kernel faulted, or gave products that make no sense.
  kCrash,     // The process crashed.
  kTimeout,   // A batch did not end.
  kHardware,  // The device reported a fault of its own.
  kKilled,    // Someone else ended the process.
  kSilent,    // The process stopped answering.
  kStart,     // The process did not come up.
};
inline constexpr std::array<std::string_view, 7> kFaultCauseNames{"kernel", "crash",  "timeout", "hardware",
                                                                  "killed", "silent", "start"};

inline bool EventCanCause(FaultCause cause) { return cause <= FaultCause::kTimeout; }

struct Fault {
  FaultCause cause;
  std::string message;
};

struct WorkerStatus {
  WorkerState state = WorkerState::kStarting;
  Backend backend = Backend::kCpu;
  std::string device;
  int pid = 0;        // The id is 0 unless the worker is running in a process of its own.
  int spare_pid = 0;  // The id is 0 unless a spare process is ready to take over.
  uint32_t lanes = 0;
  uint64_t restarts = 0;
  std::array<uint64_t, kFaultCauseNames.size()> faults{};
  std::string last_fault;
  double last_recovery_seconds = 0;
  uint64_t device_bytes = 0;
  uint64_t allocations_since_ready = 0;
  GpuReading gpu;
};

}  // namespace levee::server
