// The kernels of the general path, and the one that writes the table.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/matrix_element/evaluate/job.h"
#include "kernels/reduce/scan.h"

namespace levee::matrix_element {

LEVEE_HD bool HasShape(uint64_t shapes, int shape) { return shape >= 0 && shape < 64 && (shapes >> shape & 1) != 0; }

// Evaluates any process, by stored steps. A thread takes a point at a time and has its slots in device memory.
struct EvaluateAny {
  static constexpr int kThreads = 128;
  static constexpr int kBlocksPerProcessor = 4;
  using Shared = NoShared;

  PointJob job;
  uint64_t skipped_shapes;  // A shape has its bit set here if another kernel takes it.
  uint32_t workers;
  Span<double> slots;  // Each worker has enough slots for the largest plan that an event of the batch can have.

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    const uint32_t worker = thread.block() * Thread::kThreads + thread.index();
    if (worker >= workers) return;
    for (size_t event = worker; event < job.events.size(); event += workers) {
      const Point point = job.Identify(event);
      if (HasShape(skipped_shapes, point.process.shape) || !job.Admit(point)) continue;
      const Plan& plan = job.PlanOf(point);
      const Interleaved fixed{&slots[worker], workers};
      const Interleaved work{&fixed[plan.fixed_slots], workers};
      PointJob::LoadLegs(point, point.process.particles(), fixed);
      job.Finish(point, Evaluate<double>(StoredSteps{job.conditions->StepsOf(plan), plan}, job.model, fixed, work));
    }
  }

  // Takes every shape, with a point in each element of a pack.
  void RunOnCpu() const;
};

// Evaluates the shapes of seven particles, by stored steps. A point has up to 700,000 steps, which one thread would
// take a good part of a second over. So a block takes a point at a time, and each of its threads a spin state.
struct EvaluateLarge {
  static constexpr int kThreads = kMaxStates;
  static constexpr int kBlocksPerProcessor = 8;

  struct Shared {
    std::array<double, kMaxFixedSlots> fixed;
    std::array<double, kMaxStates> squares;
    bool admitted;
  };

  PointJob job;
  uint64_t shapes;     // A shape has its bit set here if this kernel takes it.
  Span<double> slots;  // Each block has an equal part, with the work slots of all its threads.

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    double* const work = &slots[slots.size() / thread.blocks() * thread.block()];
    for (size_t event = thread.block(); event < job.events.size(); event += thread.blocks()) {
      const Point point = job.Identify(event);
      if (!HasShape(shapes, point.process.shape)) continue;
      const Plan& plan = job.PlanOf(point);
      const StoredSteps steps{job.conditions->StepsOf(plan), plan};
      const bool finishes = thread.index() == 0 && job.Admit(point);
      if (thread.index() == 0) shared.admitted = finishes;
      double singular_legs = 0;
      if (finishes) {
        PointJob::LoadLegs(point, kMaxParticles, shared.fixed.data());
        singular_legs = Prepare<double>(steps, job.model, shared.fixed.data());
      }
      thread.SyncBlock();
      ForEachInBlock(thread, shared.admitted ? plan.states : 0, [&](size_t state) {
        shared.squares[state] = SquareOfState<double>(steps, job.model, shared.fixed.data(),
                                                      Interleaved{work + state, kMaxStates}, static_cast<int>(state));
      });
      thread.SyncBlock();
      if (finishes) job.Finish(point, {singular_legs, SumOfStates(shared.squares.data(), plan.states)});
    }
  }
};

// Leaves out the failed events. Launch it with a block for each tile.
struct WriteValues {
  static constexpr int kThreads = 256;
  using Shared = reduce::ScanShared<kThreads>;

  Span<const double> values;
  Span<const ErrorCount> errors;
  Span<const uint32_t> failures_before;  // This has the failures before each tile, and then their total.
  Span<uint32_t> offsets;
  Span<double> me2;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    uint32_t failures = failures_before[thread.block()];
    const bool clean = failures == failures_before[thread.block() + 1];
    const size_t end = Min(size_t{thread.block() + 1} * kTileEvents, values.size());
    for (size_t first = size_t{thread.block()} * kTileEvents; first < end; first += Thread::kThreads) {
      const size_t event = first + thread.index();
      const bool failed = !clean && errors.Load(event).count != 0;
      const reduce::Prefix prefix = clean ? reduce::Prefix{} : reduce::BlockScan(thread, shared, failed ? 1 : 0);
      const auto row = static_cast<uint32_t>(event - failures - prefix.before);
      failures += prefix.total;
      if (event >= end) continue;
      offsets[event] = row;
      if (!failed) me2.Store(row, values[event]);
      if (event + 1 == values.size()) offsets[event + 1] = row + (failed ? 0 : 1);
    }
  }
};

}  // namespace levee::matrix_element
