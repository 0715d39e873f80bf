#include "kernels/matrix_element/evaluate/cpu_packs.h"

#include "kernels/device/simd_width.h"
#include "kernels/matrix_element/evaluate/kernels.h"

namespace levee::matrix_element {
namespace {

PackEvaluator WidestEvaluator() {
#if defined(__x86_64__)
  if (SimdWidth() == 16) return kAvx512Evaluator;
  if (SimdWidth() == 8) return kAvx2Evaluator;
#endif
  return {1, EvaluatePack<double>};
}

// Points of one shape that wait for a full pack.
struct Queue {
  std::array<Point, kWidestPack> points;
  uint32_t size = 0;
};

void Flush(const PointJob& job, const PackEvaluator& evaluator, Queue& queue, PackOfPoints& pack) {
  // An idle element repeats the first point, so that it computes nothing that could raise a flag.
  for (uint32_t element = 0; element < evaluator.elements; ++element) {
    const Point& point = queue.points[element < queue.size ? element : 0];
    PointJob::LoadLegs(point, point.process.particles(), Interleaved{&pack.legs[element], evaluator.elements});
  }
  const Plan& plan = job.PlanOf(queue.points[0]);
  evaluator.evaluate(job.model, {job.conditions->StepsOf(plan), plan}, pack);
  for (uint32_t element = 0; element < queue.size; ++element)
    job.Finish(queue.points[element], {pack.singular_legs[element], pack.sums[element]});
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
    if (queue.size == evaluator.elements) Flush(job, evaluator, queue, pack);
  }
  for (Queue& queue : queues) {
    if (queue.size > 0) Flush(job, evaluator, queue, pack);
  }
}

}  // namespace levee::matrix_element
