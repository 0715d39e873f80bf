#include "kernels/ecal/cluster/schema.h"

#include "kernels/ecal/cluster/hit.h"
#include "kernels/ecal/conditions/cluster_files.h"

namespace levee::ecal {
namespace {

// No two seeds are neighbours, so no event has more clusters than this.
constexpr uint64_t kMostClusters = 20'000;

std::vector<ColumnSchema> WithPosition(std::vector<ColumnSchema> columns, std::string_view meaning,
                                       std::initializer_list<ColumnSchema> after) {
  for (const char* name : {"x", "y", "z"}) columns.push_back({name, DataType::kF32, "cm", meaning});
  columns.push_back({"eta", DataType::kF32, "", "Of that position"});
  columns.push_back({"phi", DataType::kF32, "rad", "Of that position, from -pi to pi"});
  columns.insert(columns.end(), after);
  return columns;
}

std::array<TableSchema, kClusterTables> ClusterTables() {
  using enum DataType;
  return {{
      {"cleaning",
       "The hits that are spikes, in order of DetId",
       false,
       {{"detid", kU32, "", "The crystal"},
        {"flags", kU32, "", "The hit's flags, with bit 14 (weird) or 15 (di-weird) set, and bit 0 cleared"}}},
      {"clusters", "Particle-flow clusters, in order of seed", true,
       WithPosition({{"seed", kU32, "", "The DetId of the seed, which names the cluster"},
                     {"topo", kU32, "", "The lowest seed of its topological cluster"},
                     {"n_hits", kU32, "", "Its rows in cluster_hits"},
                     {"energy", kF32, "GeV", "Raw, without corrections"},
                     {"time", kF32, "ns", "The mean of its hits', weighted by fraction times energy squared"}},
                    "At the depth of the shower's maximum",
                    {{"supercluster", kU32, "", "The seed of its supercluster, or 0"}})},
      {"cluster_hits",
       "The members of each cluster, in order of seed and DetId",
       false,
       {{"seed", kU32, "", "The cluster"},
        {"detid", kU32, "", "The member's crystal"},
        {"fraction", kF32, "", "The cluster's share of the hit's energy, above 1e-7"}}},
      {"superclusters", "Mustache superclusters above 4 GeV of transverse energy, in order of seed", true,
       WithPosition({{"seed", kU32, "", "That of its leading cluster"},
                     {"n_clusters", kU32, "", "The leader included"},
                     {"energy", kF32, "GeV", "Raw, without corrections or the preshower"}},
                    "The mean of its clusters', weighted by energy",
                    {{"eta_width", kF32, "", "The spread of its hits in eta, weighted by energy"},
                     {"phi_width", kF32, "rad", "The spread of its hits in phi, weighted by energy"}})},
  }};
}

}  // namespace

void AddClustering(Schema& schema, bool only_by_name) {
  for (TableSchema& table : ClusterTables()) {
    table.only_by_name = only_by_name;
    table.by_default = table.by_default && !only_by_name;
    schema.tables.push_back(std::move(table));
  }
  // The capacities are two to four times what the most crowded events of the reference data need.
  schema.buffers.insert(schema.buffers.end(),
                        {{"cleaning", "The spikes of one event", 256, kMaxHits},
                         {"clusters", "The clusters of one event", 2048, kMostClusters},
                         {"cluster_hits", "The members of all clusters of one event", 32'768, 2'000'000},
                         {"superclusters", "The superclusters of one event", 256, kMostClusters}});
  schema.options.push_back({"clustering", "hlt", "hlt for the settings of CMS's High Level Trigger, or offline"});
  schema.conditions_files.insert(schema.conditions_files.end(), {kGeometryFile, kThresholdsFile});
  schema.conditions_bytes = RoundUp(schema.conditions_bytes, alignof(ClusterConditions)) + sizeof(ClusterConditions);
  schema.event_flags.push_back(
      {"",
       "Hits with DetId 0 take no part in the clusters. The endcaps' hits have it if they were "
       "reconstructed without ecal_endcap_map.csv"});
}

}  // namespace levee::ecal
