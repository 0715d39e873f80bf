#include "kernels/tpc/pipeline.h"

#include <fmt/core.h>
#include "kernels/tpc/cluster/find_clusters.h"
#include "kernels/tpc/decode/decode.h"
#include "kernels/tpc/schema.h"
#include "kernels/tpc/settings.h"
#include "kernels/tpc/tracking/stage.h"
#include "kernels/tpc/tracking/tables.h"

namespace levee::tpc {
namespace {

using TableOffsets = std::array<Span<uint32_t>, kMaxTables>;

// Returns the bytes that RunFrame holds from the first stage to the last. The stages take turns with the rest.
uint64_t LastingBytes(const Task& task, uint64_t bytes) {
  return ScratchBytes<Frame>(1) + ScratchBytes<Page>(PageCapacity(task, bytes)) +
         ScratchBytes<Heartbeat>(HeartbeatCapacity(task)) + ScratchBytes<Cluster>(ClusterCapacity(task, bytes)) +
         2 * ScratchBytes<uint32_t>(kSectorRows + 1);
}

void RunFrame(const Task& task, Batch& batch, uint32_t event, const TableOffsets& offsets) {
  const Extent extent = batch.host_extents()[event];
  const FrameJob job{task,
                     batch,
                     event,
                     batch.events().bytes.Sub(extent.offset, extent.size).As<const uint8_t>(),
                     task.conditions.As<const Conditions>().data(),
                     batch.ZeroedScratch<Frame>(1).data()};
  const auto pages = batch.Scratch<Page>(PageCapacity(task, extent.size));
  const Heartbeats heartbeats{batch.Scratch<Heartbeat>(HeartbeatCapacity(task))};
  const FinderOutput output{batch.Scratch<Cluster>(ClusterCapacity(task, extent.size)),
                            batch.Scratch<uint32_t>(kSectorRows + 1), batch.ZeroedScratch<uint32_t>(kSectorRows)};

  const size_t before_digits = batch.ScratchMark();
  const FrameDigits digits = Decode(job, pages, heartbeats);
  const FrameClusters clusters = FindClusters(job, digits, output);
  if (task.selection.Has(kDigitTable)) WriteDigitTable(job, digits, output.duplicates, offsets[kDigitTable]);
  batch.ReuseScratch(before_digits);

  if (task.selection.Has(kClusterTable)) WriteClusterTable(job, clusters, offsets[kClusterTable]);
  job.SetComplete(kDigitTable);
  job.SetComplete(kClusterTable);
  TrackAndCompress(job, clusters, offsets);
  ReportPageFaults(job, pages, heartbeats, output.duplicates);
  if (task.selection.Has(kFrameTable)) WriteFrameTable(job, offsets[kFrameTable]);
}

class TpcPipeline : public Pipeline {
 public:
  const Schema& schema() const override { return schema_; }

  CompiledConditions CompileConditions(const ConditionsFiles& files) const override {
    return tpc::CompileConditions(files);
  }
  void CheckConditionsFile(std::string_view name, std::string_view text,
                           std::span<const std::string> /*others*/) const override {
    tpc::CheckConditionsFile(name, text);
  }
  ConditionsFiles BuiltInConditions() const override { return tpc::BuiltInConditions(); }
  bool UsesBuiltIn(std::string_view record, const Task& task) const override {
    return record == kPadGainsFile || HasTrackTables(task.selection);
  }

  std::vector<std::string> Notices(const Task& task) const override {
    if (!HasTrackTables(task.selection) || !CorrectionMapOf(task).empty()) return {};
    return {
        fmt::format("The conditions have no {}, so the tracks are not corrected for distortions", kCorrectionsFile)};
  }

  void Check(const Task& task) const override {
    FrameSettingsOf(task.options);
    FinderSettingsOf(task.options);
    CheckTrackingOptions(task);
  }

  EventNeeds NeedsOf(uint64_t event_bytes, const Task& task) const override {
    const uint64_t finding = DecodeScratchBytes(task, event_bytes) + FinderScratchBytes(task, event_bytes);
    EventNeeds needs = TrackingNeeds(task, ClusterCapacity(task, event_bytes));
    needs.scratch_bytes =
        kMaxTables * sizeof(uint32_t) + LastingBytes(task, event_bytes) + Max(finding, needs.scratch_bytes);
    needs.rows[kDigitTable] = DigitTableCapacity(task, event_bytes);
    needs.rows[kClusterTable] = ClusterCapacity(task, event_bytes);
    needs.rows[kFrameTable] = 1;
    return needs;
  }

  void Run(const Task& task, Batch& batch) const override {
    if (task.conditions.size() < sizeof(Conditions)) throw std::logic_error("the task has no TPC conditions");
    TableOffsets offsets;
    for (int table = 0; table < kMaxTables; ++table) {
      if (!task.selection.Has(table)) continue;
      Span<uint32_t>& shared = offsets.at(RowsOfTable(table));
      if (shared.empty()) shared = batch.ZeroedScratch<uint32_t>(batch.events().size() + 1);
      batch.SetOffsets(table, shared);
    }
    const size_t mark = batch.ScratchMark();
    for (uint32_t event = 0; event < batch.events().size(); ++event) {
      RunFrame(task, batch, event, offsets);
      batch.ReuseScratch(mark);
    }
  }

 private:
  Schema schema_ = MakeSchema();
};

}  // namespace

const Pipeline& ThePipeline() {
  static const TpcPipeline kPipeline;
  return kPipeline;
}

}  // namespace levee::tpc
