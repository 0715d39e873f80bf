#include "kernels/matrix_element/pipeline.h"

#include "kernels/matrix_element/conditions.h"
#include "kernels/matrix_element/evaluate/write_values.h"
#include "kernels/matrix_element/evaluation.h"

namespace levee::matrix_element {
namespace {

constexpr int kTable = 0;

class MatrixElementPipeline : public Pipeline {
 public:
  const Schema& schema() const override { return schema_; }

  CompiledConditions CompileConditions(const ConditionsFiles& files) const override {
    return matrix_element::CompileConditions(files);
  }
  ConditionsFiles BuiltInConditions() const override { return {{std::string(kCardFile), std::string(BuiltInCard())}}; }

  void Check(const Task& task) const override { TaskModel::Of(task); }
  std::vector<std::string> Notices(const Task& task) const override { return TaskModel::Of(task)->notices(); }

  EventNeeds NeedsOf(uint64_t event_bytes, const Task& task) const override {
    return NeedsOfEvent(event_bytes, *TaskModel::Of(task));
  }

  bool IsSlow(uint64_t event_bytes, const Task& task) const override {
    return IsSlowEvent(event_bytes, *TaskModel::Of(task));
  }

  void Run(const Task& task, Batch& batch) const override {
    const size_t events = batch.events().size();
    const size_t tiles = CeilDiv(events, kTileEvents);
    const PointBatch job{batch.events(), batch.errors(), batch.Scratch<double>(events),
                         batch.ZeroedScratch<uint32_t>(tiles + 1)};
    Evaluate(task, batch, job);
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
      .options =
          {{"process", "",
            "As after MadGraph's generate, such as \"g g > t t~ g\", or PDG ids. If empty, each event has its own ids"},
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
           {"new_card", "", "The text of a card to evaluate with, in the place of the one that made the events"},
           {"frame", "input", "input, or partons to evaluate in the rest frame of the two incoming particles"},
           {"path", "fastest",
            "fastest, or general to do without kernels that are compiled for the process. The bits are the same"}},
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
