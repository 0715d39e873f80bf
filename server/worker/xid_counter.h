// An Xid is the numbered report that NVIDIA's driver makes of an error on a GPU. It tells of a kernel's fault within
// milliseconds, while CUDA first collects the state of the GPU, and takes a third of a second to return the error.
#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <string>
#include <thread>

#include "server/worker/gpu_reading.h"

namespace levee::server {

// Counts the Xids of the GPU that the calling thread has opened, on a thread of its own. Without NVML, or where NVML
// passes on no Xids, the counts stay 0. After a failure of NVML it tries again.
class XidCounter {
 public:
  XidCounter();

  XidCounts counts() const { return {of_kernels_, others_}; }

 private:
  void CountUntilNvmlFails(const std::string& uuid, const std::stop_token& stop);

  std::atomic<uint32_t> of_kernels_ = 0;
  std::atomic<uint32_t> others_ = 0;
  std::jthread thread_;
};

}  // namespace levee::server
