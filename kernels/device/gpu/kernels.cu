#include "kernels/device/gpu_launch.cuh"

namespace levee {

struct TrapAtOnce {
  static constexpr int kThreads = kWidestWarp;
  using Shared = NoShared;

  template <class Thread>
  __device__ void operator()(const Thread& /*thread*/, Shared& /*shared*/) const {
    vendor::Trap();
  }
};

struct ProbeWarp {
  static constexpr int kThreads = kWidestWarp;
  using Shared = NoShared;

  WarpWidths* widths;

  template <class Thread>
  __device__ void operator()(const Thread& thread, Shared& /*shared*/) const {
    const int threads = PopCount(thread.Ballot(true));
    if (thread.index() == 0) *widths = {Thread::kWarp, threads};
  }
};

void LaunchTrap(Stream& stream) { LaunchOnGpu(stream, 1, TrapAtOnce{}); }

void LaunchWarpProbe(Stream& stream, WarpWidths* on_device) { LaunchOnGpu(stream, 1, ProbeWarp{on_device}); }

}  // namespace levee
