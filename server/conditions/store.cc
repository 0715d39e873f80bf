#include "server/conditions/store.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <string_view>
#include "common/invalid_input.h"
#include "kernels/pipeline/names.h"
#include "kernels/registry.h"
#include "server/base/log.h"
#include "server/base/refusal.h"

namespace levee::server {
namespace {

constexpr size_t kMaxNameLength = 64;
constexpr size_t kMaxFiles = 64;
// A job can stay with its version of a set for this many appends.
constexpr size_t kMaxVersions = 10'000;
constexpr std::chrono::seconds kSlotWait{5};

Expected<void> CheckName(const std::string& name) {
  const auto plain = [](unsigned char c) {
    return c < 128 && (std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.');
  };
  if (!name.empty() && name.size() <= kMaxNameLength && std::ranges::all_of(name, plain)) return {};
  return Refuse(Reason::kInvalid, "{} cannot name a set of conditions; use 1 to {} letters, digits, '_', '-' and '.'",
                Quoted(name), kMaxNameLength);
}

// Finds the files of a source, and gives equal contents one StoredFile.
class FileFinder {
 public:
  // Without a spool, files are left where they are, for a set that is only checked.
  FileFinder(ConditionsSource& source, StoredFiles by_hash, Spool* spool, TextPool& text)
      : source_(source), by_hash_(std::move(by_hash)), spool_(spool), text_(text) {}

  bool Has(std::string_view path) const { return source_.files.contains(path) || source_.hashes.contains(path); }

  // Takes a file out of the source, which has to have it.
  StoredFilePtr Take(const std::string& path) {
    if (auto sent = source_.files.extract(path)) return Shared(text_.Keep(std::move(sent.mapped())));
    const auto found = by_hash_.find(source_.hashes.extract(path).mapped());
    if (found == by_hash_.end()) throw InvalidInput("the server has no file with the hash of " + Quoted(path));
    return found->second;
  }

  StoredFilePtr TakeOfInterval(const std::string& path) {
    if (!Has(path) && source_.directory.empty()) throw InvalidInput("the set has no file " + Quoted(path));
    if (source_.hashes.contains(path) || (Has(path) && spool_ == nullptr)) return Take(path);
    if (spool_ == nullptr) return Shared(FileInDirectory(source_.directory, path));
    const std::string contents =
        Has(path) ? std::move(source_.files.extract(path).mapped()) : ReadIntervalFile(source_.directory, path);
    const std::string hash = FileHashOf(contents);
    return by_hash_.contains(hash) ? by_hash_[hash] : Shared(spool_->Keep(hash, contents));
  }

 private:
  StoredFilePtr Shared(const StoredFilePtr& file) { return by_hash_.emplace(file->hash, file).first->second; }

  ConditionsSource& source_;
  StoredFiles by_hash_;
  Spool* spool_;
  TextPool& text_;
};

// Takes the files that hold for all time out of the source.
StoredFiles TakeFixedFiles(FileFinder& finder) {
  StoredFiles fixed;
  for (const std::string_view file : ConditionsFileNames()) {
    if (finder.Has(file)) fixed.emplace(file, finder.Take(std::string(file)));
  }
  return fixed;
}

// Takes intervals.csv and its files out of the source. Returns null if it has none.
std::shared_ptr<const Intervals> TakeIntervals(FileFinder& finder, const ConditionsFiles& fixed) {
  if (!finder.Has(kIntervalsFile)) return nullptr;
  Intervals intervals(finder.Take(std::string(kIntervalsFile))->read(), ConditionsFileNames(), fixed);
  intervals.OpenFiles([&](const std::string& path) { return finder.TakeOfInterval(path); });
  return std::make_shared<const Intervals>(std::move(intervals));
}

bool IsNewVersion(const ConditionsSet& set, const ConditionsSet& live) {
  const auto same = [](const auto& a, const auto& b) { return a.first == b.first && a.second->hash == b.second->hash; };
  return set.intervals && live.intervals && std::ranges::equal(*set.files, *live.files, same) &&
         set.intervals->Extends(*live.intervals);
}

// Returns what the live set has and its replacement lacks, for a message.
std::string Dropped(const ConditionsSet& live, const ConditionsSet& replacement) {
  const std::vector<std::string> kept = replacement.FileNames();
  std::string dropped;
  for (const std::string& file : live.FileNames()) {
    if (!std::ranges::binary_search(kept, file)) dropped.append(dropped.empty() ? "" : ", ").append(file);
  }
  if (!dropped.empty() || !live.intervals) return dropped;
  if (!replacement.intervals) return std::string(kIntervalsFile);
  for (const IntervalRecord& record : live.intervals->records()) {
    const std::vector<IntervalRecord>& records = replacement.intervals->records();
    const auto same = std::ranges::find(records, record.name, &IntervalRecord::name);
    for (const Interval& row : record.rows) {
      if (same != records.end() && std::ranges::binary_search(same->rows, row.start, {}, &Interval::start)) continue;
      return fmt::format("an interval of {} from run {}, section {}", record.name, row.start.run, row.start.lumi);
    }
  }
  return "";
}

}  // namespace

// The spare slot takes a replacement while requests still use the set that it replaces.
uint64_t ConditionsStore::MemoryBytes(uint32_t capacity, uint64_t cache_bytes) {
  return (capacity + 1) * ConditionsMemory::SlotBytes() + cache_bytes;
}

uint64_t ConditionsStore::TextPoolBytes(uint64_t cache_bytes) {
  // The least size holds the largest file while it is compiled. Text takes up to eight times its compiled size.
  constexpr uint64_t kLeastBytes = 4 * kMaxConditionsFileBytes, kTextPerCompiledByte = 8;
  return std::max(kLeastBytes, kTextPerCompiledByte * cache_bytes);
}

ConditionsStore::ConditionsStore(uint32_t capacity, uint64_t cache_bytes)
    : capacity_(capacity), memory_(capacity + 1, cache_bytes), text_(TextPoolBytes(cache_bytes)) {}

Expected<ConditionsStore::Draft> ConditionsStore::MakeDraft(const std::string& name, ConditionsSource source,
                                                            bool keep) try {
  LEVEE_RETURN_IF_REFUSED(CheckName(name));
  FileFinder finder(source, FilesByHash(source), keep ? spool_.get() : nullptr, text_);
  for (const auto& [path, hash] : source.hashes) uploaded_.Forget(hash);
  Draft draft{{.name = name}};
  ConditionsSet& set = draft.set;
  set.files = std::make_shared<const StoredFiles>(TakeFixedFiles(finder));
  TextPool::Charge charge = text_.TakeForWork(TextBytesOf(*set.files));
  ConditionsFiles fixed = ContentsOf(*set.files);
  set.intervals = TakeIntervals(finder, fixed);
  set.hash = HashOf(fixed, set.intervals.get());
  for (const auto& [path, hash] : source.hashes) source.files.try_emplace(path);
  if (const size_t files = source.files.size() + fixed.size(); files > kMaxFiles)
    return TooLarge("the set", files, "files outside its intervals", kMaxFiles, "send only its own");
  for (const auto& [path, contents] : source.files)
    set.notices.push_back("no pipeline reads " + Quoted(path) + ", so it is not part of the set");

  const ConditionsPtr live = Find(name).value_or(nullptr);
  set.known_faults = KnownFaultsOf(fixed);
  if (live && IsNewVersion(set, *live)) {
    set.pipelines = live->pipelines;
    set.generation = live->generation;
    set.memory = live->memory;
    const std::span versions = std::span(live->versions).last(std::min(live->versions.size(), kMaxVersions));
    set.versions.assign(versions.begin(), versions.end() - (set.hash == live->hash ? 1 : 0));
  } else {
    for (const Pipeline* pipeline : Pipelines())
      draft.bytes.push_back(CompileFor(*pipeline, fixed, set.pipelines.emplace_back()));
  }
  if (set.intervals) {
    fixed.clear();
    charge.reset();
    CheckIntervalFiles(set, live.get(), text_);
    set.versions.push_back({set.hash, set.intervals->row_counts()});
  }
  return draft;
} catch (const InvalidInput& problem) {
  return Refused({Reason::kInvalid, problem.what()});
} catch (const std::runtime_error& problem) {
  return Refused({Reason::kUnavailable, problem.what()});
}

StoredFiles ConditionsStore::FilesByHash(const ConditionsSource& source) const {
  StoredFiles by_hash;
  // A live set's file comes first, since the cache knows intervals by their StoredFiles.
  for (const ConditionsPtr& set : List()) {
    for (const auto& [name, file] : *set->files) by_hash.emplace(file->hash, file);
    if (!set->intervals) continue;
    for (const IntervalRecord& record : set->intervals->records()) {
      for (const Interval& row : record.rows) {
        if (row.file) by_hash.emplace(row.file->hash, row.file);
      }
    }
  }
  for (const auto& [path, hash] : source.hashes) {
    if (StoredFilePtr file = uploaded_.Find(hash)) by_hash.emplace(hash, std::move(file));
  }
  return by_hash;
}

std::vector<std::string> ConditionsStore::FindMissing(const ConditionsSource& source) {
  const MutexLock one_load(load_mutex_);
  StoredFiles by_hash = FilesByHash(source);
  std::vector<std::string> missing;
  for (const auto& [path, hash] : source.hashes) {
    if (by_hash.try_emplace(hash).second) missing.push_back(path);
  }
  return missing;
}

Expected<void> ConditionsStore::Upload(const FilePart& part) try {
  const MutexLock one_load(load_mutex_);
  uploaded_.Add(part, *spool_, text_);
  return {};
} catch (const InvalidInput& problem) {
  return Refused({Reason::kInvalid, problem.what()});
} catch (const std::runtime_error& problem) {
  return Refused({Reason::kUnavailable, problem.what()});
}

Expected<ConditionsSet> ConditionsStore::Check(const std::string& name, ConditionsSource source) {
  const MutexLock one_load(load_mutex_);
  Expected<Draft> draft = MakeDraft(name, std::move(source), /*keep=*/false);
  LEVEE_RETURN_IF_REFUSED(draft);
  draft->set.memory = nullptr;
  return std::move(draft->set);
}

Expected<ConditionsPtr> ConditionsStore::Load(const std::string& name, ConditionsSource source, bool force) {
  const MutexLock one_load(load_mutex_);
  Expected<Draft> draft = MakeDraft(name, std::move(source), /*keep=*/true);
  LEVEE_RETURN_IF_REFUSED(draft);
  const ConditionsPtr live = Find(name).value_or(nullptr);
  if (const std::string dropped = live && !force ? Dropped(*live, draft->set) : ""; !dropped.empty()) {
    return Refuse(Reason::kConflict,
                  "the set {} has {}, and its replacement does not; give --force to drop what is missing", name,
                  dropped);
  }
  LEVEE_RETURN_IF_REFUSED(CheckRoomFor(name));
  if (!draft->set.memory) LEVEE_RETURN_IF_REFUSED(Place(*draft));
  ConditionsPtr set = std::make_shared<const ConditionsSet>(std::move(draft->set));
  Log(Level::kInfo, "conditions_loaded", {{"name", name}, {"hash", set->hash}});
  const MutexLock lock(mutex_);
  live_[name] = set;
  return set;
}

Expected<void> ConditionsStore::CheckRoomFor(const std::string& name) const {
  const MutexLock lock(mutex_);
  if (live_.contains(name) || live_.size() < capacity_) return {};
  return Refuse(Reason::kConflict,
                "there is room for {} sets of conditions, and {} take it; retire one, or raise conditions_sets",
                capacity_, LiveNames());
}

Expected<void> ConditionsStore::Place(Draft& draft) {
  if (ConditionsMemory::SizeOf(draft.bytes) > ConditionsMemory::SlotBytes())
    return cache_.Place(draft.bytes, IntervalCache::Need::kNow, draft.set);
  if (memory_.Place(draft.bytes, ConditionsMemory::Area::kSlots, kSlotWait, draft.set)) return {};
  return Refused({Reason::kBusy, "requests still use the sets of conditions that were replaced; try again", 1000});
}

Expected<void> ConditionsStore::Retire(const std::string& name) {
  const Expected<ConditionsPtr> retired = Find(name);
  LEVEE_RETURN_IF_REFUSED(retired);
  if ((*retired)->name == kDefaultConditions) {
    return Refuse(Reason::kConflict, "the set \"default\" cannot be retired; load another under that name");
  }
  Log(Level::kInfo, "conditions_retired", {{"name", name}, {"hash", (*retired)->hash}});
  decltype(live_)::node_type dropped;
  const MutexLock lock(mutex_);
  dropped = live_.extract(name);
  return {};
}

Expected<ConditionsPtr> ConditionsStore::Find(std::string_view name) const {
  const MutexLock lock(mutex_);
  const auto found = live_.find(name.empty() ? kDefaultConditions : name);
  if (found != live_.end()) return found->second;
  const std::string problem = name.empty() ? "the request names no set of conditions, and this server has no default"
                                           : "there is no set of conditions " + Quoted(name);
  return Refuse(Reason::kNotFound, "{}; there are {}", problem, LiveNames());
}

Expected<ConditionsPtr> ConditionsStore::FindFor(std::string_view name, const Schema& pipeline) const {
  static const ConditionsPtr kNone = std::make_shared<const ConditionsSet>(
      ConditionsSet{.name = std::string(kDefaultConditions),
                    .hash = HashOf({}),
                    .files = std::make_shared<const StoredFiles>(),
                    .pipelines = std::vector<ConditionsSet::Compiled>(Pipelines().size())});
  if (name.empty() && pipeline.conditions_files.empty()) {
    const MutexLock lock(mutex_);
    if (!live_.contains(kDefaultConditions)) return kNone;
  }
  return Find(name);
}

std::vector<ConditionsPtr> ConditionsStore::List() const {
  const MutexLock lock(mutex_);
  std::vector<ConditionsPtr> sets;
  for (const auto& [name, set] : live_) sets.push_back(set);
  return sets;
}

std::string ConditionsStore::LiveNames() const {
  std::string names;
  for (const auto& [name, set] : live_) names.append(names.empty() ? "" : ", ").append(name);
  return names;
}

}  // namespace levee::server
