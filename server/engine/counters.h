// The counters record what the engine has done since it started. Every series exists from the start, and none depends
// on a caller's text.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <span>
#include <string_view>
#include "common/mutex.h"
#include "server/base/refusal.h"
#include "server/response/batch.h"

namespace levee::server {

// This name stands for the pipeline of a request that names none that exists.
inline constexpr std::string_view kUnknownPipeline = "unknown";

// The bounds of the buckets are `least` times the powers of kStep.
struct Histogram {
  static constexpr size_t kBounds = 18;
  static constexpr int kStep = 2;

  void Observe(double value);

  double least;
  std::array<uint64_t, kBounds + 1> counts{};  // The last bucket counts the values above every bound.
  double sum = 0;
};

struct PipelineCounts {
  static constexpr double kMinSeconds = 25e-6;

  uint64_t answered = 0;
  std::array<uint64_t, kReasonNames.size()> refused{};
  std::array<uint64_t, 4> events{};  // The index is the EventStatus.
  std::array<uint64_t, kErrorKindLimit>
      errors{};  // The index is the ErrorKind. `errors` and `errors_by_unit` leave out the known faults.
  std::array<uint64_t, kErrorKindLimit> known_errors{};
  std::array<uint64_t, kMaxUnits> errors_by_unit{};
  std::array<uint64_t, kMaxBuffers> high_water{};
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;
  uint64_t batches = 0;
  uint64_t reserve_runs = 0;
  Histogram batch_events{1};
  Histogram request_seconds{kMinSeconds};
  Histogram queue_seconds{kMinSeconds};
  Histogram copy_in_seconds{kMinSeconds};
  Histogram kernel_seconds{kMinSeconds};
  Histogram copy_out_seconds{kMinSeconds};
  BatchTimes request_stages;  // A batch's times count once for each of its requests, as Triton counts them.
};

// Any thread may use this class.
class Counters {
 public:
  Counters();

  void CountBatch(const LaneBatch& batch, const Products& products);
  void CountAnswer(const WorkItem& item, std::span<const EventResults> all_results, uint64_t answer_bytes);
  void CountRefusal(uint32_t pipeline, Reason reason);

  // Returns the counts in the order of the registry, and then one entry for the requests that named no existing
  // pipeline.
  std::vector<PipelineCounts> Read() const;

 private:
  mutable Mutex mutex_{LockRank::kCounters};
  std::vector<PipelineCounts> pipelines_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
