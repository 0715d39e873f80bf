// Kernels for one shape each. Their steps are constants, so a GPU keeps the slots in registers as far as they go.
#pragma once

#include <array>

#include "kernels/device/launch.h"
#include "kernels/matrix_element/evaluate/job.h"
#include "kernels/matrix_element/specialised_steps.inc"

namespace levee::matrix_element {

// A thread takes a point through all its spin states.
template <class Steps>
struct EvaluateByPoint {
  static constexpr int kThreads = 128;
  static constexpr int kPoints = kThreads;  // A block takes this many points.
  static constexpr int kShape = Steps::kShape;
  using Shared = NoShared;

  PointJob job;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    const size_t event = size_t{thread.block()} * kPoints + thread.index();
    if (event >= job.events.size()) return;
    const Point point = job.Identify(event);
    if (!job.IsFor(kShape, point) || !job.Admit(point)) return;
    std::array<double, Steps::kFixedSlots> fixed;
    std::array<double, Steps::kWorkSlots> work;
    PointJob::LoadLegs(point, Steps::kLegs, fixed.data());
    job.Finish(point, Evaluate<double>(Steps(), job.model, fixed.data(), work.data()));
  }
};

// These slots are read again at each use. Otherwise the compiler keeps what it has once read, and spills it.
struct Reread {
  const volatile double* slots;

  LEVEE_HD double operator[](int slot) const { return slots[slot]; }
};

// A thread takes one spin state. For a large shape that leaves its registers to the currents, since the fixed slots
// of a point lie once in shared memory.
template <class Steps>
struct EvaluateByState {
  static constexpr int kThreads = 128;
  static constexpr int kPoints = 16;
  static constexpr int kShape = Steps::kShape;
  static constexpr int kStates = Steps::states();

  struct Shared {
    // An odd length spreads the points over the banks.
    std::array<std::array<double, Steps::kFixedSlots | 1>, kPoints> fixed;
    std::array<std::array<double, kStates | 1>, kPoints> squares;
    std::array<double, kPoints> singular_legs;
    std::array<bool, kPoints> admitted;
  };

  PointJob job;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const size_t first = size_t{thread.block()} * kPoints;
    const size_t points = Min(job.events.size() - first, kPoints);
    ForEachInBlock(thread, points, [&](size_t i) {
      const Point point = job.Identify(first + i);
      shared.admitted[i] = job.IsFor(kShape, point) && job.Admit(point);
      if (!shared.admitted[i]) return;
      PointJob::LoadLegs(point, Steps::kLegs, shared.fixed[i].data());
      shared.singular_legs[i] = Prepare<double>(Steps(), job.model, shared.fixed[i].data());
    });
    thread.SyncBlock();
    LEVEE_NO_UNROLL
    for (int task = thread.index(); task < static_cast<int>(points) * kStates; task += Thread::kThreads) {
      const int i = task / kStates, state = task % kStates;
      if (!shared.admitted[i]) continue;
      std::array<double, Steps::kWorkSlots> work;
      const Reread fixed{shared.fixed[i].data()};
      shared.squares[i][state] = SquareOfState<double>(Steps(), job.model, fixed, work.data(), state);
    }
    thread.SyncBlock();
    ForEachInBlock(thread, points, [&](size_t i) {
      if (!shared.admitted[i]) return;
      job.Finish(job.Identify(first + i), {shared.singular_legs[i], SumOfStates(shared.squares[i].data(), kStates)});
    });
  }
};

using TopsTwoGluons = EvaluateByPoint<TopsTwoGluonsSteps>;
using TopsThreeGluons = EvaluateByPoint<TopsThreeGluonsSteps>;
using TopsFourGluons = EvaluateByState<TopsFourGluonsSteps>;
using TopsWGluon = EvaluateByPoint<TopsWGluonSteps>;

}  // namespace levee::matrix_element
