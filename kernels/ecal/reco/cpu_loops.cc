#include "kernels/ecal/reco/cpu_loops.h"

#include "kernels/device/simd_width.h"

namespace levee::ecal {
namespace {

CpuLoops WidestLoops() {
#if defined(__x86_64__)
  if (SimdWidth() == 16) return kAvx512Loops;
  if (SimdWidth() == 8) return kAvx2Loops;
#endif
  return {FitSubdetector<float>, TimeSubdetector<float>};
}

}  // namespace

void FitJob::RunOnCpu() const {
  for (const bool barrel : {true, false}) WidestLoops().fit(*this, barrel);
}

void TimeDigis::RunOnCpu() const {
  for (const bool barrel : {true, false}) WidestLoops().time(*this, barrel);
}

}  // namespace levee::ecal
