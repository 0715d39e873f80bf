// A set of conditions as the server holds it, and how it is compiled from its files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/pipeline/pipeline.h"
#include "server/conditions/intervals.h"
#include "server/conditions/known_faults.h"
#include "server/conditions/text_pool.h"

namespace levee::server {

// Appending intervals to a set makes a new version of it. A job stays with the one that it began with.
struct SetVersion {
  std::string hash;
  RowCounts rows;
};

// A set never changes, and keeps its memory for as long as anyone holds it. So a request cannot see a mixture of two
// sets.
//
// A set with intervals is compiled from the files that hold for all time, which serves to check requests and to warm
// workers up. Its events run with the plain sets of the IntervalCache.
struct ConditionsSet {
  struct Compiled {
    Extent place;  // The compiled bytes lie at this place in the store's memory.
    std::vector<std::string> notices;
    std::vector<std::string> built_in;
  };

  // Returns null if the set never had this hash. An empty hash means the present version.
  const SetVersion* FindVersion(std::string_view wanted) const;
  // Returns the names of its files and records, in order.
  std::vector<std::string> FileNames() const;
  // Returns whether the pipeline's compiled bytes change from interval to interval.
  bool Varies(const Schema& pipeline) const;
  // Returns the set's own notices, and those of the pipelines that do not vary.
  std::vector<std::string> LastingNotices() const;

  std::string name;
  std::string hash;
  std::shared_ptr<const StoredFiles> files;  // These files hold for all time.
  std::vector<std::string> notices;          // These notices name the files that were left out.
  KnownFaults known_faults;
  std::vector<Compiled> pipelines;  // The pipelines are in the order of the registry.
  uint64_t generation = 0;          // The generation tells a worker whether its copy of the bytes is this set's.
  std::shared_ptr<const void> memory;

  std::shared_ptr<const Intervals> intervals;  // A plain set has none.
  std::vector<SetVersion> versions;            // The present one comes last. A plain set has none.
};

using ConditionsPtr = std::shared_ptr<const ConditionsSet>;

// The functions below throw InvalidInput.

KnownFaults KnownFaultsOf(const ConditionsFiles& files);
// Returns the pipeline's bytes, and fills in all of `compiled` but the offset of its place.
std::vector<std::byte> CompileFor(const Pipeline& pipeline, const ConditionsFiles& files,
                                  ConditionsSet::Compiled& compiled);
// Checks every file of the set's intervals, but for those that `checked` has for the same record. That may be null.
void CheckIntervalFiles(const ConditionsSet& set, const ConditionsSet* checked, TextPool& text);

}  // namespace levee::server
