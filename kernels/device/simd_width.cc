#include "kernels/device/simd_width.h"

#include <atomic>
#include <climits>

namespace levee {
namespace {

std::atomic<int> lane_limit = INT_MAX;

}  // namespace

int CpuLanes() {
#if defined(__x86_64__)
  if (lane_limit >= 16 && __builtin_cpu_supports("avx512dq")) return 16;
  if (lane_limit >= 8 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return 8;
#endif
  return 1;
}

void LimitCpuLanes(int lanes) { lane_limit = lanes; }

}  // namespace levee
