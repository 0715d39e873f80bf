// Learns how long work takes a lane, so that a request that cannot meet its deadline is refused at once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "server/scheduling/fair_queue.h"

namespace levee::server {

class LatencyEstimator {
 public:
  void Learn(const Batch& batch, double seconds) {
    Totals& totals = totals_[KeyOf(batch.job())];
    totals.seconds = totals.seconds * kMemory + seconds;
    totals.weight = totals.weight * kMemory + WeightOf(batch.bytes, batch.events);
    double& mean = batch.works.front().StartsLarge() ? large_batch_seconds_ : batch_seconds_;
    mean = mean * kMemory + seconds * (1 - kMemory);
  }

  // 0 for a kind of job that has not run yet.
  double SecondsFor(const Job& job, uint64_t bytes, uint64_t events) const {
    const auto found = totals_.find(KeyOf(job));
    if (found == totals_.end()) return 0;
    return found->second.seconds / found->second.weight * WeightOf(bytes, events);
  }

  // Of a recent batch like the one that so many bytes would wait for. Large events have lanes of their own.
  double BatchSeconds(uint64_t bytes) const {
    return bytes > kLargeEventBytes ? std::max(large_batch_seconds_, batch_seconds_) : batch_seconds_;
  }

 private:
  static constexpr double kMemory = 0.9;
  static constexpr uint64_t kBytesPerEvent = 256;  // Even an empty event costs something.

  struct Totals {
    double seconds = 0;
    double weight = 0;
  };
  using Key = std::pair<uint32_t, uint32_t>;  // The pipeline, and a bit for each table.

  static double WeightOf(uint64_t bytes, uint64_t events) {
    return static_cast<double>(bytes + events * kBytesPerEvent);
  }

  static Key KeyOf(const Job& job) {
    Key key{job.pipeline, 0};
    for (int table = 0; table < kMaxTables; ++table) key.second |= job.task.selection.Has(table) ? 1U << table : 0;
    return key;
  }

  std::map<Key, Totals> totals_;
  double batch_seconds_ = 0;
  double large_batch_seconds_ = 0;
};

}  // namespace levee::server
