#include "server/conditions/interval_cache.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "common/invalid_input.h"
#include "kernels/registry.h"
#include "server/conditions/files.h"
#include "server/config/config.h"

namespace levee::server {
namespace {

// This bounds the intervals that need little or no compiled memory.
constexpr size_t kMaxCachedIntervals = 64;
// An interval that no request has asked for in this time counts as idle.
constexpr Milliseconds kIdleTime{500};
// An interval that is evicted while batches use it gets this long to drain, before the next one is evicted too.
constexpr Milliseconds kDrainTime{20};
constexpr int kMaxDrainWaits = 250;

}  // namespace

IntervalKey::IntervalKey(const ConditionsSet& set, const SetVersion& version, uint32_t of_pipeline, Moment moment)
    : generation(set.generation), pipeline(of_pipeline) {
  for (const Interval* row : set.intervals->At(moment, version.rows))
    files.push_back(row != nullptr ? row->file : nullptr);
}

std::string_view IntervalKey::LackingRecord(const ConditionsSet& set) const {
  const std::vector<std::string_view>& own = Pipelines()[pipeline]->schema().conditions_files;
  for (size_t index = 0; index < files.size() && !own.empty(); ++index) {
    const std::string& name = set.intervals->records()[index].name;
    if (!files[index] && (name == kKnownFaultsFile || std::ranges::count(own, name) > 0)) return name;
  }
  return {};
}

ConditionsPtr IntervalCache::Find(const IntervalKey& key) {
  const MutexLock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  found->second.used_at = Clock::now();
  return found->second.set;
}

bool IntervalCache::Has(const IntervalKey& key) const {
  const MutexLock lock(mutex_);
  return entries_.contains(key);
}

Expected<ConditionsPtr> IntervalCache::Compile(const ConditionsSet& set, const IntervalKey& key, Need need) try {
  StoredFiles files = *set.files;
  for (size_t index = 0; index < key.files.size(); ++index) {
    if (key.files[index]) files.emplace(set.intervals->records()[index].name, key.files[index]);
  }
  const TextPool::Charge charge = text_.TakeForWork(TextBytesOf(files));
  const ConditionsFiles contents = ContentsOf(files);
  ConditionsSet plain{.hash = HashOf(contents),
                      .files = std::make_shared<const StoredFiles>(std::move(files)),
                      .known_faults = KnownFaultsOf(contents),
                      .pipelines = set.pipelines,
                      .generation = set.generation};
  if (const Pipeline& pipeline = *Pipelines()[key.pipeline]; set.Varies(pipeline.schema())) {
    ConditionsMemory::Bytes bytes(Pipelines().size());
    plain.pipelines.assign(bytes.size(), {});
    bytes[key.pipeline] = CompileFor(pipeline, contents, plain.pipelines[key.pipeline]);
    LEVEE_RETURN_IF_REFUSED(Place(bytes, need, plain));
  }
  auto compiled = std::make_shared<const ConditionsSet>(std::move(plain));
  size_t cached = 0;
  {
    const MutexLock lock(mutex_);
    entries_.insert_or_assign(key, Entry{compiled, Clock::now()});
    cached = entries_.size();
    ++compilations_;
  }
  if (cached > kMaxCachedIntervals) Evict(kNever);
  return compiled;
} catch (const InvalidInput& problem) {
  return Refused({Reason::kInvalid, problem.what()});
} catch (const std::runtime_error& problem) {
  return Refused({Reason::kUnavailable, problem.what()});
}

Expected<void> IntervalCache::Place(const ConditionsMemory::Bytes& bytes, Need need, ConditionsSet& set) {
  const uint64_t size = ConditionsMemory::SizeOf(bytes);
  if (size > memory_.cache_bytes()) {
    return Refuse(Reason::kConflict, "these conditions take {} MiB once compiled; raise conditions_cache_mib from {}",
                  ToMib(size), ToMib(memory_.cache_bytes()));
  }
  const auto place = [&](Milliseconds wait) { return memory_.Place(bytes, ConditionsMemory::Area::kCache, wait, set); };
  if (place({})) return {};
  for (int waits = 0; waits < kMaxDrainWaits;) {
    const bool evicted = Evict(need == Need::kNow ? kNever : Clock::now() - kIdleTime);
    if (place(need == Need::kNow ? kDrainTime : Milliseconds())) return {};
    if (!evicted) waits += need == Need::kNow ? 1 : kMaxDrainWaits;
  }
  return Refused({Reason::kBusy,
                  fmt::format("other conditions fill the cache, and these need {} MiB of it; try again, retire a set, "
                              "or raise conditions_cache_mib",
                              ToMib(size)),
                  1000});
}

bool IntervalCache::Evict(Clock::time_point used_before) {
  const MutexLock lock(mutex_);
  const auto oldest = std::ranges::min_element(entries_, {}, [](const auto& entry) { return entry.second.used_at; });
  if (oldest == entries_.end() || oldest->second.used_at > used_before) return false;
  entries_.erase(oldest);
  return true;
}

uint64_t IntervalCache::compilations() const {
  const MutexLock lock(mutex_);
  return compilations_;
}

}  // namespace levee::server
