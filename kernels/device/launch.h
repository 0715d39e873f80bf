// Runs a kernel on any back end.
//
// A kernel is a struct whose members are its arguments:
//
//   struct Scale {
//     static constexpr int kThreads = 256;  // A multiple of kWidestWarp.
//     using Shared = NoShared;              // The block's shared memory. It starts undefined.
//     template <class Thread> LEVEE_HD void operator()(const Thread& thread, Shared& shared) const;
//   };
//
// `Thread` has the constants kWarp and kThreads, and the methods of SerialThread below. On the CPU both constants
// are 1, so strided loops become serial ones; a kernel with a method RunOnCpu() has that called instead. Every thread
// of a warp must reach each of its shuffles and ballots. A kernel may set kBlocksPerProcessor to limit its registers.
// For the GPU, one .cu file names the kernel in LEVEE_GPU_KERNEL.
#pragma once

#include <cstdint>
#include <memory>
#include <new>

#include "kernels/device/device.h"
#include "kernels/device/emulator/emulated_thread.h"
#include "kernels/device/portable.h"

namespace levee {

struct NoShared {};

// These widths bound the arrays in shared memory that have an entry for each thread, or for each warp.
inline constexpr int kWidestWarp = 64;
inline constexpr int kNarrowestWarp = 32;

// A kernel, or the step of one, may ask that so many of its blocks fit on a GPU's processor at once.
template <class Kernel>
constexpr int BlocksPerProcessorOf() {
  if constexpr (requires { Kernel::kBlocksPerProcessor; }) return Kernel::kBlocksPerProcessor;
  return 1;
}

class SerialThread {
 public:
  static constexpr int kWarp = 1;
  static constexpr int kThreads = 1;

  SerialThread(uint32_t block, uint32_t blocks) : block_(block), blocks_(blocks) {}

  uint32_t index() const { return 0; }  // The index counts within the block.
  uint32_t rank_in_warp() const { return 0; }
  uint32_t warp() const { return 0; }
  uint32_t block() const { return block_; }
  uint32_t blocks() const { return blocks_; }

  void SyncBlock() const {}
  void SyncWarp() const {}
  // Returns the value that another thread of the warp passed. T has at most 8 bytes. The rank counts modulo kWarp.
  template <class T>
  T Shuffle(T value, uint32_t /*from_rank*/) const {
    return value;
  }
  // Returns a bit for each thread of the warp that passed true.
  uint64_t Ballot(bool vote) const { return vote ? 1 : 0; }

 private:
  uint32_t block_;
  uint32_t blocks_;
};

// Returns the bits of a ballot that belong to the threads before this one.
template <class Thread>
LEVEE_HD uint64_t LowerRanks(const Thread& thread) {
  return (uint64_t{1} << thread.rank_in_warp()) - 1;
}

// Calls body(i) for each i below `count`, shared among the threads of the block.
template <class Thread, class Body>
LEVEE_HD void ForEachInBlock(const Thread& thread, size_t count, Body body) {
  for (size_t i = thread.index(); i < count; i += Thread::kThreads) body(i);
}

// Calls body(i) for each i below `count`, shared among all threads of the launch. Each block takes runs of kRun
// neighbours.
template <int kRun, class Thread, class Body>
LEVEE_HD void ForEachInGrid(const Thread& thread, size_t count, Body body) {
  for (size_t first = size_t{thread.block()} * kRun; first < count; first += size_t{thread.blocks()} * kRun) {
    ForEachInBlock(thread, Min(count - first, kRun), [&](size_t i) { body(first + i); });
  }
}

// Calls body(i) in every thread of one block, for each i below `count`.
template <class Thread, class Body>
LEVEE_HD void ForEachByBlock(const Thread& thread, uint32_t count, Body body) {
  for (uint32_t i = thread.block(); i < count; i += thread.blocks()) body(i);
}

template <class Kernel>
void LaunchOnGpu(Stream& stream, uint32_t blocks, const Kernel& kernel);

template <int kWarp, class Kernel>
void LaunchEmulated(EmulatingStream& stream, uint32_t blocks, const Kernel& kernel) {
  using Shared = typename Kernel::Shared;
  stream.Emulate(blocks, Kernel::kThreads, sizeof(Shared), [&](Fibre& fibre, void* shared) {
    kernel(EmulatedThread<kWarp, Kernel::kThreads>(fibre), *static_cast<Shared*>(shared));
  });
}

template <class Kernel>
void LaunchOnCpu(uint32_t blocks, const Kernel& kernel) {
  if constexpr (requires { kernel.RunOnCpu(); }) {
    kernel.RunOnCpu();
  } else {
    typename Kernel::Shared shared;
    for (uint32_t block = 0; block < blocks; ++block) kernel(SerialThread(block, blocks), shared);
  }
}

template <class Kernel>
void Launch(Stream& stream, size_t block_count, const Kernel& kernel) {
  static_assert(Kernel::kThreads % kWidestWarp == 0);
  if (block_count == 0) return;
  const auto blocks = static_cast<uint32_t>(block_count);
  if (stream.backend() == Backend::kCpu) return LaunchOnCpu(blocks, kernel);
#if LEVEE_WITH_CUDA || LEVEE_WITH_HIP
  if (IsGpu(stream.backend())) return LaunchOnGpu(stream, blocks, kernel);
#endif
  auto& emulator = dynamic_cast<EmulatingStream&>(stream);
  if (emulator.warp_width() == kWidestWarp) return LaunchEmulated<kWidestWarp>(emulator, blocks, kernel);
  LaunchEmulated<kNarrowestWarp>(emulator, blocks, kernel);
}

// Launches a kernel that does its work with any number of blocks, and can keep at most `useful_blocks` busy.
template <class Kernel>
void LaunchStrided(Stream& stream, size_t useful_blocks, const Kernel& kernel) {
  Launch(stream, Min(useful_blocks, IsGpu(stream.backend()) ? 1 << 14 : 2), kernel);
}

}  // namespace levee
