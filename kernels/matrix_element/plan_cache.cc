#include "kernels/matrix_element/plan_cache.h"

#include <algorithm>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "kernels/matrix_element/cache.h"
#include "kernels/matrix_element/plan/planner.h"
#include "kernels/pipeline/pipeline.h"

namespace levee::matrix_element {
namespace {

constexpr size_t kOutlineCacheBytes = 8 << 20;
constexpr size_t kPlanCacheBytes = 64 << 20;
constexpr size_t kSlotBytes = 4 * sizeof(double);

std::string KeyOf(const Process& process, const Spectrum& spectrum) {
  return fmt::format("{} {} {} {}", process.production.Key(), spectrum.massive, spectrum.with_yukawa, spectrum.mixing);
}

// Returns the number of vertices, times those of colour flows and of helicities that do not vanish for certain.
uint64_t CostOf(const Diagrams& diagrams, const Spectrum& spectrum) {
  uint64_t vertices = diagrams.cuts.size(), states = 1, strings = 0, massless_fermions = 0;
  for (const Diagrams::Current& current : diagrams.currents) vertices += current.branchings.size();
  for (const int id : diagrams.leg_ids) {
    const bool massless = IsFermion(id) && !spectrum.IsMassive(id);
    states *= massless && ++massless_fermions % 2 == 0 ? 1 : SpinStatesOf(id);
  }
  const uint64_t lines = std::ranges::count_if(diagrams.leg_ids, IsQuark) / 2,
                 gluons = std::ranges::count(diagrams.leg_ids, kGluon);
  while (strings < lines) states *= ++strings;
  for (uint64_t gluon = lines == 0 ? 2 : 0; gluon < gluons; ++gluon) states *= lines == 0 ? gluon - 1 : lines + gluon;
  return vertices * states;
}

std::optional<Layout> LayoutFor(const Plan& plan, Backend backend) {
  constexpr int kCpuStates = 36;  // With more, the values of a large process miss a core's second cache.
  const bool cpu = backend == Backend::kCpu;
  const size_t workspace = WorkspaceFor(plan.legs);
  Layout layout(plan, Layout::MostInnerSpins(plan, cpu ? kCpuStates : 1 << kStateBits, workspace / 4 / kSlotBytes));
  const size_t bytes =
      layout.bytes().size() + plan.weights.size() * sizeof(double) + layout.program().slots * kSlotBytes;
  return bytes <= workspace / 4 * 3 ? std::optional(std::move(layout)) : std::nullopt;
}

// Takes the time of its own life from the budget, if there is one.
class Spending {
 public:
  explicit Spending(PlanningBudget* budget) : budget_(budget) {
    if (budget != nullptr && budget->left.count() <= 0) throw BatchDeferred();
  }
  Spending(const Spending&) = delete;
  ~Spending() {
    if (budget_ != nullptr) budget_->left -= std::chrono::steady_clock::now() - start_;
  }

 private:
  PlanningBudget* const budget_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

std::shared_ptr<const Outline> OutlineOf(const Process& process, const Spectrum& spectrum, PlanningBudget* budget) {
  static Cache<Outline> cache(kOutlineCacheBytes);
  return cache.Get(KeyOf(process, spectrum), [&] {
    const Spending spending(budget);
    try {
      const Diagrams diagrams = FindDiagrams(process, spectrum);
      return std::make_shared<Outline>(Outline{"", diagrams.parameters, diagrams.species, CostOf(diagrams, spectrum)});
    } catch (const InvalidInput& refusal) {
      return std::make_shared<Outline>(Outline{refusal.what()});
    }
  });
}

size_t PlannedProcess::bytes() const {
  constexpr size_t kPlanOverLayout = 4;  // A compilation keeps the plan, which is looser than its layout.
  return layout ? layout->bytes().size() * (compilation ? kPlanOverLayout : 1) + weights.size() * sizeof(Weight) : 0;
}

std::shared_ptr<const PlannedProcess> PlanOf(const Process& process, const Spectrum& spectrum, Backend backend,
                                             PlanningBudget* budget) {
  static Cache<PlannedProcess> cache(kPlanCacheBytes);
  return cache.Get(KeyOf(process, spectrum).append(NameOf(backend)), [&] {
    if (budget != nullptr && OutlineOf(process, spectrum, budget)->cost >= kSlowProcessCost) throw BatchDeferred();
    const Spending spending(budget);
    auto planned = std::make_shared<PlannedProcess>();
    try {
      Plan plan = MakePlan(FindDiagrams(process, spectrum), spectrum, process.Divisor());
      *planned = {LayoutFor(plan, backend), process.LegIds(), plan.weights, plan.has_strong_vertex,
                  plan.term_evaluations};
      if (backend == Backend::kCuda && MayBeCompiled(plan))
        planned->compilation = std::make_shared<Compilation>(std::move(plan));
    } catch (const InvalidInput&) {
      planned->layout.reset();
    }
    return planned;
  });
}

}  // namespace levee::matrix_element
