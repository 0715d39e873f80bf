// The tables, buffers and option of the clustering.
#pragma once

#include "kernels/pipeline/schema.h"

namespace levee::ecal {

// The tables stand in this order in a schema, and so do their buffers.
enum ClusterTable { kCleaning, kClusters, kClusterHits, kSuperclusters, kClusterTables };

// These numbers are the places of the columns. A position has five: x, y, z, eta and phi.
struct CleaningColumns {
  enum { kDetId, kFlags };
};
struct ClusterColumns {
  enum { kSeed, kTopo, kHits, kEnergy, kTime, kPosition, kSupercluster = kPosition + 5 };
};
struct MemberColumns {
  enum { kSeed, kDetId, kFraction };
};
struct SuperclusterColumns {
  enum { kSeed, kClusters, kEnergy, kPosition, kEtaWidth = kPosition + 5, kPhiWidth };
};

// Adds the clustering at the end of a pipeline's schema, which has no event_flags yet.
void AddClustering(Schema& schema, bool only_by_name);

}  // namespace levee::ecal
