#include "kernels/device/emulator/emulator.h"

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/fixedsize_stack.hpp>
#include <numeric>
#include <random>
#include <vector>

#include <fmt/core.h>
#include "kernels/device/launch.h"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/common_interface_defs.h>
#endif

namespace levee {
namespace {

namespace context = boost::context;

constexpr size_t kStackBytes = 128 << 10;

struct StackBounds {
  const void* bottom = nullptr;
  size_t bytes = 0;
};

// ASan has to be told before and after each change of stack.
#if defined(__SANITIZE_ADDRESS__)
void Leaving(void** saved, const StackBounds& to) { __sanitizer_start_switch_fiber(saved, to.bottom, to.bytes); }
void Arrived(void* saved, StackBounds& from) { __sanitizer_finish_switch_fiber(saved, &from.bottom, &from.bytes); }
#else
void Leaving(void** /*saved*/, const StackBounds& /*to*/) {}
void Arrived(void* /*saved*/, StackBounds& /*from*/) {}
#endif

class Thread;

struct Barrier {
  std::vector<Thread*> waiting;
  size_t members = 0;
};

struct Warp {
  Barrier barrier;
  // There are two sets of values, so that a thread can give its next value while the others still read the last.
  std::array<std::array<uint64_t, kWidestWarp>, 2> values{};
};

// The threads of the running block share this state.
struct Block {
  const EmulatingStream::Body* body = nullptr;
  void* shared = nullptr;
  uint32_t index = 0;
  uint32_t count = 0;
  uint32_t warp_width = 0;
  uint32_t unfinished = 0;
  Barrier barrier;
  std::vector<Warp> warps;
  std::vector<Thread*> ready;
};

// Runs the same thread of one block after another, so that its stack is made only once.
class Thread : public Fibre {
 public:
  Thread(Block& block, uint32_t index) : block_(block), index_(index) {
    context::fixedsize_stack allocator(kStackBytes);
    context::stack_context stack = allocator.allocate();
    stack_ = {static_cast<const char*>(stack.sp) - stack.size, stack.size};
    fibre_ = context::fiber(std::allocator_arg, context::preallocated(stack.sp, stack.size, stack), allocator,
                            [this](context::fiber&& scheduler) { return Main(std::move(scheduler)); });
  }
  ~Thread() override {
    closing_ = true;
    while (fibre_) Resume();
  }
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

  void Resume() {
    void* saved = nullptr;
    StackBounds left;
    Leaving(&saved, stack_);
    fibre_ = std::move(fibre_).resume();
    Arrived(saved, left);
  }

  Place place() const override { return {index_, block_.index, block_.count}; }
  void SyncBlock() override { WaitAt(block_.barrier); }
  std::span<const uint64_t> Exchange(uint64_t value) override {
    Warp& warp = block_.warps[index_ / block_.warp_width];
    auto& values = warp.values[exchanges_++ % 2];
    values[index_ % block_.warp_width] = value;
    WaitAt(warp.barrier);
    return std::span(values).first(block_.warp_width);
  }

 private:
  struct Abandoned {};

  context::fiber Main(context::fiber&& scheduler) {
    Arrived(nullptr, scheduler_stack_);
    scheduler_ = std::move(scheduler);
    while (!closing_) {
      exchanges_ = 0;
      try {
        (*block_.body)(*this, block_.shared);
      } catch (const Abandoned&) {
        break;
      }
      --block_.unfinished;
      Yield();
    }
    Leaving(nullptr, scheduler_stack_);
    return std::move(scheduler_);
  }

  void WaitAt(Barrier& barrier) {
    barrier.waiting.push_back(this);
    if (barrier.waiting.size() == barrier.members) {
      block_.ready.insert(block_.ready.end(), barrier.waiting.begin(), barrier.waiting.end());
      barrier.waiting.clear();
    }
    Yield();
    if (closing_) throw Abandoned{};
  }

  void Yield() {
    void* saved = nullptr;
    Leaving(&saved, scheduler_stack_);
    scheduler_ = std::move(scheduler_).resume();
    Arrived(saved, scheduler_stack_);
  }

  Block& block_;
  uint32_t index_;
  uint32_t exchanges_ = 0;
  bool closing_ = false;
  StackBounds stack_;
  StackBounds scheduler_stack_;
  context::fiber fibre_;
  context::fiber scheduler_;
};

class LockstepStream : public EmulatingStream {
 public:
  LockstepStream(Device& device, uint32_t seed) : device_(device), random_(seed) {
    block_.warp_width = device.warp_width();
  }

  int warp_width() const override { return device_.warp_width(); }

  void Emulate(uint32_t blocks, uint32_t threads, size_t shared_bytes, const Body& body) override {
    while (threads_.size() < threads) threads_.push_back(std::make_unique<Thread>(block_, threads_.size()));
    const DeviceBuffer shared = HostDevice().Allocate(shared_bytes);
    block_.body = &body;
    block_.shared = shared.bytes.data();
    block_.count = blocks;
    block_.barrier = {.members = threads};
    block_.warps.assign(threads / block_.warp_width, {.barrier = {.members = block_.warp_width}});

    std::vector<uint32_t> order(blocks);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    for (const uint32_t index : order) {
      Fill(shared.bytes.data(), static_cast<uint8_t>(random_()), shared_bytes);
      RunBlock(index, threads);
    }
  }

 private:
  void RunBlock(uint32_t index, uint32_t threads) {
    block_.index = index;
    block_.unfinished = threads;
    std::vector<Thread*>& ready = block_.ready;
    for (uint32_t thread = 0; thread < threads; ++thread) ready.push_back(threads_[thread].get());
    while (!ready.empty()) {
      std::swap(ready[random_() % ready.size()], ready.back());
      Thread* next = ready.back();
      ready.pop_back();
      next->Resume();
    }
    if (block_.unfinished == 0) return;
    threads_.clear();
    throw DeviceError(DeviceError::Cause::kKernel,
                      fmt::format("{} threads wait at a barrier that the others never reach", block_.unfinished));
  }

  Device& device_;
  std::minstd_rand random_;
  Block block_;
  std::vector<std::unique_ptr<Thread>> threads_;
};

class Emulator : public HostDevice {
 public:
  Emulator(int warp_width, uint32_t seed) : warp_width_(warp_width), seed_(seed) {}

  Backend backend() const override { return Backend::kEmulator; }
  std::string name() const override { return fmt::format("emulator{}", warp_width_); }
  int warp_width() const override { return warp_width_; }
  std::unique_ptr<Stream> NewStream() override { return std::make_unique<LockstepStream>(*this, seed_++); }

 private:
  int warp_width_;
  uint32_t seed_;
};

}  // namespace

std::unique_ptr<Device> OpenEmulator(int warp_width, uint32_t seed) {
  if (warp_width != kNarrowestWarp && warp_width != kWidestWarp) {
    throw DeviceError(DeviceError::Cause::kSetup, "the emulator's warp width is 32 or 64");
  }
  return std::make_unique<Emulator>(warp_width, seed);
}

}  // namespace levee
