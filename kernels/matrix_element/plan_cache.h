// The plans of the processes that this program has met.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "kernels/device/device.h"
#include "kernels/matrix_element/compile/compiled_plan.h"
#include "kernels/matrix_element/model/process.h"
#include "kernels/matrix_element/plan/layout.h"

namespace levee::matrix_element {

// A lane may spend only a few milliseconds of a batch on finding diagrams and making plans. A function that is given a
// budget throws BatchDeferred if it would need more. What is in the cache costs nothing.
struct PlanningBudget {
  std::chrono::steady_clock::duration left = std::chrono::milliseconds(5);
};

// With a higher Outline::cost, planning alone can take longer than a budget, and evaluating takes long too.
inline constexpr uint64_t kSlowProcessCost = 2 << 20;

// An outline is what the diagrams of a process say about it. Finding them takes a few milliseconds at most.
struct Outline {
  std::string refusal;  // Unless this text is empty, it says why the process has no value.
  ParameterSet parameters = 0;
  uint32_t species = 0;
  uint64_t cost = 0;  // This is a rough upper estimate of the terms that a point takes.

  size_t bytes() const { return refusal.size(); }
};

std::shared_ptr<const Outline> OutlineOf(const Process& process, const Spectrum& spectrum,
                                         PlanningBudget* budget = nullptr);

// A PlannedProcess is all that a back end needs to evaluate a process, with any card of one spectrum.
struct PlannedProcess {
  std::optional<Layout> layout;  // A process that is too large has none.
  std::vector<int> leg_ids;
  std::vector<Weight> weights;
  bool has_strong_vertex = false;
  uint64_t term_evaluations = 0;             // One point takes this many.
  std::shared_ptr<Compilation> compilation;  // Only a plan that can be compiled has one.

  size_t bytes() const;
};

// The process must have an outline without a refusal.
std::shared_ptr<const PlannedProcess> PlanOf(const Process& process, const Spectrum& spectrum, Backend backend,
                                             PlanningBudget* budget = nullptr);

// The program of a process with this many particles, and its values for one point, take no more device memory.
constexpr size_t WorkspaceFor(int64_t particles) { return particles <= 6 ? 4 << 20 : 32 << 20; }

}  // namespace levee::matrix_element
