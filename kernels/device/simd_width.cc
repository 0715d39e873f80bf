#include "kernels/device/simd_width.h"

#include <atomic>
#include <climits>

namespace levee {
namespace {

std::atomic<int> width_limit = INT_MAX;

}  // namespace

int SimdWidth() {
#if defined(__x86_64__)
  if (width_limit >= 16 && __builtin_cpu_supports("avx512dq")) return 16;
  if (width_limit >= 8 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return 8;
#endif
  return 1;
}

void LimitSimdWidth(int elements) { width_limit = elements; }

}  // namespace levee
