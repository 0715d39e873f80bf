#include "kernels/matrix_element/pipeline.h"

#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "kernels/matrix_element/conditions.h"
#include "kernels/matrix_element/evaluate/kernels.h"
#include "kernels/matrix_element/evaluate/prepare.h"
#include "kernels/matrix_element/evaluate/specialised.h"
#include "kernels/matrix_element/model/process_name.h"
#include "kernels/matrix_element/task_model.h"
#include "kernels/pipeline/batch.h"
#include "kernels/pipeline/options.h"

namespace levee::matrix_element {
namespace {

constexpr int kTable = 0;
// Each event needs these bytes for its value, its offset, and a share in the count of its tile.
constexpr size_t kBytesBesideSlots = sizeof(double) + sizeof(uint32_t) + 1;
// This many workers fill a large GPU. More would only push each other's slots out of its cache.
constexpr size_t kMaxWorkersOfHost = 1 << 16;

struct SpecialisedKernel {
  int shape;
  void (*launch)(Stream& stream, const PointJob& job);

  template <class Kernel>
  static constexpr SpecialisedKernel Of() {
    return {Kernel::kShape, [](Stream& stream, const PointJob& job) {
              Launch(stream, CeilDiv(job.events.size(), Kernel::kPoints), Kernel{job});
            }};
  }
};

constexpr std::array kSpecialised{SpecialisedKernel::Of<TopsTwoGluons>(), SpecialisedKernel::Of<TopsThreeGluons>(),
                                  SpecialisedKernel::Of<TopsFourGluons>(), SpecialisedKernel::Of<TopsWGluon>()};

Process ProcessOf(const Task& task) {
  const std::string& text = task.options.at("process");
  return text.empty() ? Process{} : matrix_element::ProcessOf(ParseProcess(text));
}

double ToleranceOf(const Task& task) { return RealOption<double>(task.options, "tolerance", 0, 1); }

// Above this tolerance, points pass whose value is far from that of any point on shell.
constexpr double kRoundingTolerance = 1e-4;

// This holds what the options ask to be done to each point before it is evaluated.
struct Preparation {
  explicit Preparation(const Task& task)
      : default_alpha_s(task.options.at("alpha_s").empty()
                            ? 0
                            : RealOption<double>(task.options, "alpha_s", kSmallestAlphaS, kLargestAlphaS)),
        rescale(ChoiceOption(task.options, "on_shell", {"require", "rescale"}) == 1) {}

  bool needed() const { return default_alpha_s != 0 || rescale; }
  uint64_t BytesFor(uint64_t event_bytes) const { return needed() ? RoundUp(event_bytes, kEventAlignment) : 0; }

  double default_alpha_s;
  bool rescale;
};

void ApplyHeader(const Task& task, Batch& batch, PointJob& job) {
  const Conditions own = ModelOf(task).conditions;
  AdaptPlans kernel{.conditions = job.conditions, .plans = batch.Scratch<Plan>(kShapes)};
  for (int shape = 0; shape < kShapes; ++shape) {
    kernel.constants.at(shape) = own.plans.at(shape).constants;
    kernel.bad_parameters.at(shape) = static_cast<int8_t>(own.plans.at(shape).bad_parameter);
  }
  Launch(batch.stream(), 1, kernel);
  job.plans = kernel.plans.data();
  job.model = own.model;
}

// Returns the scratch bytes that the copies of the events take.
size_t Prepare(const Preparation& preparation, Batch& batch, PointJob& job) {
  if (!preparation.needed()) return 0;
  const Span<std::byte> copies = batch.Scratch<std::byte>(job.events.bytes.size());
  LaunchStrided(batch.stream(), CeilDiv(job.events.size(), PreparePoints::kThreads),
                PreparePoints{job, preparation.default_alpha_s, preparation.rescale, copies});
  job.events.bytes = copies;
  return copies.size();
}

// Returns a bit for each shape that the task lets a specialised kernel take.
uint64_t SpecialisedShapes(const Task& task) {
  if (ChoiceOption(task.options, "path", {"fastest", "general"}) != 0) return 0;
  uint64_t shapes = 0;
  for (const SpecialisedKernel& kernel : kSpecialised) shapes |= uint64_t{1} << kernel.shape;
  return shapes;
}

constexpr uint64_t kLargeShapes = [] {
  uint64_t shapes = 0;
  for (int shape = 0; shape < 64; ++shape) shapes |= uint64_t{Shape::At(shape).particles() == kMaxParticles} << shape;
  return shapes;
}();

// A thread of EvaluateAny and a block of EvaluateLarge need this many slots, or 0 with nothing to evaluate.
struct SlotNeeds {
  size_t thread = 0;
  size_t block = 0;

  // Makes room for any event of this size.
  void Include(uint64_t event_bytes, const Task& task, const Process& process) {
    const uint64_t specialised = SpecialisedShapes(task);
    for (int shape = 0; shape < kShapes; ++shape) {
      const bool possible =
          process.refused() ? EventBytes(Shape::At(shape).particles(), true) == event_bytes : shape == process.shape;
      if (!possible || HasShape(specialised, shape)) continue;
      const Plan& plan = BarePlanOf(shape);
      if (HasShape(kLargeShapes, shape)) {
        block = Max(block, size_t{kMaxStates} * plan.work_slots);
      } else {
        thread = Max(thread, static_cast<size_t>(plan.fixed_slots) + plan.work_slots);
      }
    }
  }
};

SlotNeeds SlotNeedsOf(const Task& task, const Batch& batch, const Process& process) {
  uint64_t sizes = 1;  // This mask has a bit for each size of event, in doubles. With a process, sizes do not matter.
  for (const Extent& event : process.refused() ? batch.host_extents() : std::span<const Extent>()) {
    if (event.size % sizeof(double) == 0 && event.size / sizeof(double) < 64)
      sizes |= uint64_t{1} << event.size / sizeof(double);
  }
  SlotNeeds needs;
  for (; sizes != 0; sizes &= sizes - 1) needs.Include(LowestBit(sizes) * sizeof(double), task, process);
  return needs;
}

void LaunchEvaluation(const Task& task, Batch& batch, const PointJob& job, size_t copied_bytes) {
  // The CPU's packs gain nothing from constant steps.
  if (batch.stream().backend() == Backend::kCpu) return Launch(batch.stream(), 1, EvaluateAny{job});

  const uint64_t specialised = SpecialisedShapes(task);
  for (const auto& [shape, launch] : kSpecialised) {
    if (HasShape(specialised, shape) && (job.process.refused() || job.process.shape == shape))
      launch(batch.stream(), job);
  }
  if (HasShape(specialised, job.process.shape)) return;

  // Each event has paid for its own slots, so there is room for at least one worker. The kernels use them in turn.
  const size_t events = job.events.size();
  const size_t paid = (batch.needs().scratch_bytes - events * kBytesBesideSlots - copied_bytes) / sizeof(double);
  const SlotNeeds needs = SlotNeedsOf(task, batch, job.process);
  const size_t blocks = needs.block == 0 ? 0 : Min(events, paid / needs.block);
  const size_t workers =
      Min(Min(events, kMaxWorkersOfHost), needs.thread == 0 ? kMaxWorkersOfHost : paid / needs.thread);
  const Span<double> slots = batch.Scratch<double>(Max(blocks * needs.block, workers * needs.thread));
  Launch(batch.stream(), blocks, EvaluateLarge{job, kLargeShapes, slots.Sub(0, blocks * needs.block)});
  Launch(batch.stream(), CeilDiv(workers, EvaluateAny::kThreads),
         EvaluateAny{job, specialised | kLargeShapes, static_cast<uint32_t>(workers), slots});
}

class MatrixElementPipeline : public Pipeline {
 public:
  const Schema& schema() const override { return schema_; }

  CompiledConditions CompileConditions(const ConditionsFiles& files) const override {
    return matrix_element::CompileConditions(files);
  }
  ConditionsFiles BuiltInConditions() const override { return {{std::string(kCardFile), std::string(BuiltInCard())}}; }

  void Check(const Task& task) const override {
    ToleranceOf(task);
    static_cast<void>(Preparation(task));
    SpecialisedShapes(task);
    const Conditions conditions = ModelOf(task).conditions;
    const Process process = ProcessOf(task);
    if (process.refused()) return;
    if (const int bad = conditions.plans.at(process.shape).bad_parameter; bad >= 0) {
      const auto parameter = static_cast<Parameter>(bad);
      throw InvalidInput("the process " + Quoted(task.options.at("process")) + " needs " + NameOf(parameter) +
                         ", which " + CardIn(conditions).ProblemOf(parameter) + " in " + std::string(kCardFile));
    }
  }

  std::vector<std::string> Notices(const Task& task) const override {
    std::vector<std::string> notices = ModelOf(task).notices;
    if (ToleranceOf(task) > kRoundingTolerance && !Preparation(task).rescale) {
      notices.emplace_back(
          "Points that are off shell within this tolerance are evaluated as they are, which is no reweighting; "
          "on_shell=rescale moves them onto the mass shells");
    }
    return notices;
  }

  EventNeeds NeedsOf(uint64_t event_bytes, const Task& task) const override {
    // The CPU uses no slots here. They still count, since they keep a batch of slow points short.
    SlotNeeds needs;
    needs.Include(event_bytes, task, ProcessOf(task));
    return {
        kBytesBesideSlots + Preparation(task).BytesFor(event_bytes) + Max(needs.thread, needs.block) * sizeof(double),
        {1}};
  }

  void Run(const Task& task, Batch& batch) const override {
    const size_t events = batch.events().size();
    const size_t tiles = CeilDiv(events, kTileEvents);
    const Conditions* conditions = task.conditions.As<const Conditions>().data();
    PointJob job{batch.events(),
                 conditions,
                 conditions->plans.data(),
                 ConditionsIn(task.host_conditions).model,
                 ProcessOf(task),
                 ToleranceOf(task),
                 batch.errors(),
                 batch.Scratch<double>(events),
                 batch.ZeroedScratch<uint32_t>(tiles + 1)};
    if (HasHeader(task)) ApplyHeader(task, batch, job);
    const size_t copied_bytes = Prepare(Preparation(task), batch, job);
    LaunchEvaluation(task, batch, job, copied_bytes);
    if (!task.selection.Has(kTable)) return;
    const Span<uint32_t> offsets = batch.Scratch<uint32_t>(events + 1);
    Launch(batch.stream(), 1, reduce::CountsToOffsets{job.tile_failures});
    Launch(batch.stream(), tiles,
           WriteValues{job.values, job.errors.counts, job.tile_failures, offsets, batch.Column<double>(kTable, 0)});
    batch.SetOffsets(kTable, offsets);
  }

 private:
  Schema schema_{
      .name = "matrix-element",
      .summary = "Tree-level Standard Model |M|^2, summed over helicity and colour",
      .input =
          "A phase-space point, as little-endian doubles: alpha_s, then E, px, py, pz of each particle in GeV. "
          "Without the option process, each particle starts with its PDG id, as a double too",
      .max_event_bytes = 4096,
      .options = {{"process", "", "As \"g g > t t~ g\" or PDG ids. If empty, each event has its own ids"},
                  {"tolerance", "1e-8",
                   "How far off shell or out of balance a point may be, as a part of its incoming energy"},
                  {"card", "",
                   "The parameters that the points were made with, as \"MT=173 WT=1.5\". Each that differs from the "
                   "conditions gives a notice"},
                  {"on_shell", "require", "require, or rescale to move the momenta onto the mass shells of the card"},
                  {"alpha_s", "", "The strong coupling of the events that give none, which is 0 or -1"},
                  {"lhe_header", "all", "What of an LHE file's header is heeded: all, card, process or none"},
                  {"lhe_card", "", "The card of that header. The readers of LHE files set it"},
                  {"lhe_commands", "", "The model and process lines of that header. The readers of LHE files set it"},
                  {"path", "fastest",
                   "fastest, or general to do without the specialised kernels. The bits are the same"}},
      .tables =
          {{"matrix_elements",
            "One row for each point that did not fail",
            true,
            {{"me2", DataType::kF64, "GeV^(8-2n)",
              "Averaged over initial spins and colours, and divided by the orders of identical final particles"}}}},
      .conditions_files = {kCardFile},
      .conditions_bytes = kMaxConditionsBytes,
  };
};

}  // namespace

const Pipeline& ThePipeline() {
  static const MatrixElementPipeline kPipeline;
  return kPipeline;
}

}  // namespace levee::matrix_element
