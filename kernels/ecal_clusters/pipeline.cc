// The pipeline `ecal-clusters` is the clustering of kernels/ecal/cluster alone, for callers who have hits already.
#include "kernels/ecal_clusters/pipeline.h"

#include "kernels/ecal/cluster/stage.h"

namespace levee::ecal_clusters {
namespace {

ecal::ClusterStage StageOf(const Task& task) { return {task, 0, 0}; }

class ClustersPipeline : public Pipeline {
 public:
  ClustersPipeline() { ecal::AddClustering(schema_, /*only_by_name=*/false); }

  const Schema& schema() const override { return schema_; }

  CompiledConditions CompileConditions(const ConditionsFiles& files) const override {
    CompiledConditions compiled;
    ecal::AppendClusterConditions(files, compiled);
    return compiled;
  }

  bool UsesBuiltIn(std::string_view /*record*/, const Task& task) const override {
    return StageOf(task).wants_clusters();
  }

  void Check(const Task& task) const override { StageOf(task).IsOffline(); }

  std::vector<std::string> Notices(const Task& task) const override {
    std::vector<std::string> notices;
    StageOf(task).AddNotices(notices);
    return notices;
  }

  EventNeeds NeedsOf(uint64_t event_bytes, const Task& task) const override {
    EventNeeds needs;
    StageOf(task).AddNeeds(CeilDiv(event_bytes, sizeof(ecal::Hit)), needs);
    return needs;
  }

  // A request for no table still has its hits checked.
  void Run(const Task& task, Batch& batch) const override {
    static_assert(sizeof(ecal::Hit) == kEventAlignment);
    StageOf(task).Run(batch, {batch.events()}, CeilDiv(batch.events().bytes.size(), sizeof(ecal::Hit)));
  }

 private:
  Schema schema_{
      .name = "ecal-clusters",
      .summary = "CMS ECAL: calibrated hits to particle-flow clusters and Mustache superclusters",
      .input = "Hits in any order, each as detid (uint32), energy (float32), time (float32) and flags (uint32)",
      .max_event_bytes = ecal::kMaxHits * sizeof(ecal::Hit),
      .error_records = 64,
  };
};

}  // namespace

const Pipeline& ThePipeline() {
  static const ClustersPipeline kPipeline;
  return kPipeline;
}

}  // namespace levee::ecal_clusters
