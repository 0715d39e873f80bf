#include "kernels/matrix_element/evaluate/cpu_packs.h"

#include "kernels/device/simd_width.h"
#include "kernels/matrix_element/evaluate/kernels.h"

namespace levee::matrix_element {
namespace {

PackEvaluator WidestEvaluator() {
#if defined(__x86_64__)
  if (CpuLanes() == 16) return kAvx512Evaluator;
  if (CpuLanes() == 8) return kAvx2Evaluator;
#endif
  return {1, EvaluatePack<double>};
}

// Points of one shape that wait for a full pack.
struct Queue {
  std::array<Point, kWidestPack> points;
  uint32_t size = 0;
};

void Flush(const Job& job, const PackEvaluator& evaluator, Queue& queue, PackOfPoints& pack) {
  // An idle lane repeats the first point, so that it computes nothing that could raise a flag.
  for (uint32_t lane = 0; lane < evaluator.lanes; ++lane) {
    const Point& point = queue.points[lane < queue.size ? lane : 0];
    Job::LoadLegs(point, point.process.particles(), Interleaved{&pack.legs[lane], evaluator.lanes});
  }
  const Plan& plan = job.PlanOf(queue.points[0]);
  evaluator.evaluate(job.model, {job.conditions->StepsOf(plan), plan}, pack);
  for (uint32_t lane = 0; lane < queue.size; ++lane)
    job.Finish(queue.points[lane], {pack.singular_legs[lane], pack.sums[lane]});
  queue.size = 0;
}

}  // namespace

void EvaluateAny::RunOnCpu() const {
  const PackEvaluator evaluator = WidestEvaluator();
  std::array<Queue, kShapes> queues;
  PackOfPoints pack{};
  for (size_t event = 0; event < job.events.size(); ++event) {
    const Point point = job.Identify(event);
    if (!job.Admit(point)) continue;
    Queue& queue = queues.at(point.process.shape);
    queue.points.at(queue.size++) = point;
    if (queue.size == evaluator.lanes) Flush(job, evaluator, queue, pack);
  }
  for (Queue& queue : queues) {
    if (queue.size > 0) Flush(job, evaluator, queue, pack);
  }
}

}  // namespace levee::matrix_element
