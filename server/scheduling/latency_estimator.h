// Learns how long work takes a lane, so that a request that cannot meet its deadline is refused at once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "server/response/batch.h"

namespace levee::server {

// The estimator keeps exponential moving averages of the time for a byte, for each pipeline and choice of tables.
class LatencyEstimator {
 public:
  void Learn(const LaneBatch& batch, double seconds) {
    Totals& totals = totals_[KeyOf(batch.job())];
    totals.seconds = totals.seconds * kDecay + seconds;
    totals.weight = totals.weight * kDecay + WeightOf(batch.bytes, batch.events);
    double& mean = batch.slices.front().StartsLarge() ? large_batch_seconds_ : batch_seconds_;
    mean = mean * kDecay + seconds * (1 - kDecay);
  }

  // Returns 0 for a kind of job that has not run yet.
  double SecondsFor(const JobSpec& job, uint64_t bytes, uint64_t events) const {
    const auto found = totals_.find(KeyOf(job));
    if (found == totals_.end()) return 0;
    return found->second.seconds / found->second.weight * WeightOf(bytes, events);
  }

  // Returns the recent time of the kind of batch that a request of `bytes` would wait for. Large events are timed
  // apart, since they cannot use every lane.
  double BatchSeconds(uint64_t bytes) const {
    return bytes > kLargeEventBytes ? std::max(large_batch_seconds_, batch_seconds_) : batch_seconds_;
  }

 private:
  static constexpr double kDecay = 0.9;
  static constexpr uint64_t kBytesPerEvent = 256;  // Even an empty event costs something.

  struct Totals {
    double seconds = 0;
    double weight = 0;
  };
  using Key = std::pair<uint32_t, uint32_t>;  // A key holds the pipeline, and a bit for each table.

  static double WeightOf(uint64_t bytes, uint64_t events) {
    return static_cast<double>(bytes + events * kBytesPerEvent);
  }

  static Key KeyOf(const JobSpec& job) {
    Key key{job.pipeline, 0};
    for (int table = 0; table < kMaxTables; ++table) key.second |= job.task.selection.Has(table) ? 1U << table : 0;
    return key;
  }

  std::map<Key, Totals> totals_;
  double batch_seconds_ = 0;
  double large_batch_seconds_ = 0;
};

}  // namespace levee::server
