// The clustering as a stage of a pipeline. Both `ecal` and `ecal-clusters` end with it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/ecal/cluster/hit.h"
#include "kernels/ecal/cluster/schema.h"
#include "kernels/pipeline/batch.h"

namespace levee::ecal {

// Puts the clustering's conditions at the end of a pipeline's own. Throws InvalidInput.
void AppendClusterConditions(const ConditionsFiles& files, CompiledConditions& compiled);

// Says whether the clustering reads this file of a set.
bool IsClusterFile(std::string_view name);

class ClusterStage {
 public:
  // The clustering's tables and buffers start at these places in the schema.
  ClusterStage(const Task& task, int first_table, int first_buffer);

  // Says whether the task has any of the four tables.
  bool is_wanted() const { return Has(kCleaning) || wants_clusters(); }
  bool wants_clusters() const { return Has(kClusters) || Has(kClusterHits) || Has(kSuperclusters); }
  bool wants_time() const { return Has(kClusters, ClusterColumns::kTime); }

  // Throws InvalidInput if the option is wrong.
  bool IsOffline() const;
  void AddNotices(std::vector<std::string>& notices) const;
  // Adds what an event with at most this many hits can take.
  void AddNeeds(uint64_t hits, EventNeeds& needs) const;
  // `most_hits` is the sum of what AddNeeds was given for the events.
  void Run(Batch& batch, const HitLists& hits, uint64_t most_hits) const;

 private:
  class Launcher;

  bool Has(ClusterTable table) const { return task_.selection.Has(first_table_ + table); }
  bool Has(ClusterTable table, int column) const { return task_.selection.Has(first_table_ + table, column); }
  uint64_t Capacity(ClusterTable table) const { return task_.capacity.at(first_buffer_ + table); }

  const Task& task_;
  int first_table_;
  int first_buffer_;
};

}  // namespace levee::ecal
