#include "server/conditions/store.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "common/invalid_input.h"
#include "kernels/pipeline/names.h"
#include "kernels/registry.h"
#include "server/base/log.h"
#include "server/base/refusal.h"
#include "server/conditions/files.h"

namespace levee::server {
namespace {

constexpr size_t kMaxNameLength = 64;
constexpr size_t kMaxFiles = 64;
constexpr size_t kPlaceAlignment = 4096;
constexpr std::chrono::seconds kSlotWait{5};

uint64_t RoomOf(const Pipeline& pipeline) { return RoundUp(pipeline.schema().conditions_bytes, kPlaceAlignment); }

uint64_t SlotBytes() {
  uint64_t bytes = 0;
  for (const Pipeline* pipeline : Pipelines()) bytes += RoomOf(*pipeline);
  return bytes;
}

void CheckName(const std::string& name) {
  const auto plain = [](unsigned char c) {
    return c < 128 && (std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.');
  };
  if (!name.empty() && name.size() <= kMaxNameLength && std::ranges::all_of(name, plain)) return;
  throw Refusal(Reason::kInvalid, Quoted(name) + " cannot name a set of conditions; use 1 to " +
                                      std::to_string(kMaxNameLength) + " letters, digits, '_', '-' and '.'");
}

// A set whose places are not chosen yet, and the bytes for them.
struct Draft {
  ConditionsSet set;
  std::vector<std::vector<std::byte>> bytes;
};

Draft Compile(const std::string& name, ConditionsFiles files) try {
  CheckName(name);
  if (files.size() > kMaxFiles) throw TooLarge("the set", files.size(), "files", kMaxFiles, "send only its own");
  Draft draft{{.name = name}};
  const std::vector<std::string_view> known = ConditionsFileNames();
  std::erase_if(files, [&](const auto& file) {
    if (std::ranges::find(known, file.first) != known.end()) return false;
    draft.set.notices.push_back("no pipeline reads " + Quoted(file.first) + ", so it is not part of the set");
    return true;
  });
  if (const auto faults = files.find(kKnownFaultsFile); faults != files.end()) {
    draft.set.known_faults = KnownFaults(faults->second);
  }
  for (const Pipeline* pipeline : Pipelines()) {
    CompiledConditions compiled = pipeline->CompileConditions(files);
    if (compiled.bytes.size() > RoomOf(*pipeline)) throw std::logic_error("conditions exceed their schema's size");
    draft.set.pipelines.push_back({{0, compiled.bytes.size()}, std::move(compiled.notices)});
    draft.bytes.push_back(std::move(compiled.bytes));
  }
  draft.set.hash = HashOf(files);
  draft.set.files = std::make_shared<const ConditionsFiles>(std::move(files));
  return draft;
} catch (const InvalidInput& problem) {
  throw Refusal(Reason::kInvalid, problem.what());
}

}  // namespace

// The spare slot takes a replacement while requests still use the set that it replaces.
uint64_t ConditionsStore::MemoryBytes(uint32_t capacity) { return (capacity + 1) * SlotBytes(); }

ConditionsStore::ConditionsStore(uint32_t capacity)
    : capacity_(capacity), memory_("levee-conditions", MemoryBytes(capacity)) {
  for (uint32_t slot = capacity + 1; slot-- > 0;) free_slots_.push_back(slot);
}

ConditionsSet ConditionsStore::Check(const std::string& name, ConditionsFiles files) {
  return Compile(name, std::move(files)).set;
}

ConditionsPtr ConditionsStore::Load(const std::string& name, ConditionsFiles files, bool force) {
  const std::lock_guard one_load(load_mutex_);
  Draft draft = Compile(name, std::move(files));
  if (!force) RefuseDroppedFiles(draft.set);
  const uint32_t slot = TakeSlot(name);
  uint64_t offset = slot * SlotBytes();
  for (size_t index = 0; index < draft.bytes.size(); ++index) {
    draft.set.pipelines[index].place.offset = offset;
    std::copy_n(draft.bytes[index].data(), draft.bytes[index].size(), memory_.bytes().data() + offset);
    offset += RoomOf(*Pipelines()[index]);
  }
  draft.set.generation = ++generations_;
  ConditionsPtr set(new ConditionsSet(std::move(draft.set)), [this, slot](const ConditionsSet* unused) {
    delete unused;
    FreeSlot(slot);
  });
  Log(Level::kInfo, "conditions_loaded", {{"name", name}, {"hash", set->hash}});
  ConditionsPtr replaced;
  const std::lock_guard lock(mutex_);
  replaced = std::exchange(live_[name], set);
  return set;
}

void ConditionsStore::RefuseDroppedFiles(const ConditionsSet& replacement) const {
  const std::lock_guard lock(mutex_);
  const auto live = live_.find(replacement.name);
  if (live == live_.end()) return;
  std::string dropped;
  for (const auto& [file, contents] : *live->second->files) {
    if (!replacement.files->contains(file)) dropped.append(dropped.empty() ? "" : ", ").append(file);
  }
  if (dropped.empty()) return;
  throw Refusal(Reason::kConflict, "the set " + replacement.name + " has " + dropped +
                                       ", and its replacement does not; give --force to drop what is missing");
}

uint32_t ConditionsStore::TakeSlot(const std::string& name) {
  std::unique_lock lock(mutex_);
  if (!live_.contains(name) && live_.size() == capacity_) {
    throw Refusal(Reason::kConflict, "there is room for " + std::to_string(capacity_) + " sets of conditions, and " +
                                         LiveNames() + " take it; retire one, or raise conditions_sets");
  }
  if (!slot_freed_.wait_for(lock, kSlotWait, [this] { return !free_slots_.empty(); })) {
    throw Refusal(Reason::kBusy, "requests still use the sets of conditions that were replaced; try again", 1000);
  }
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

void ConditionsStore::FreeSlot(uint32_t slot) {
  const std::lock_guard lock(mutex_);
  free_slots_.push_back(slot);
  slot_freed_.notify_all();
}

void ConditionsStore::Retire(const std::string& name) {
  const ConditionsPtr retired = Find(name);
  if (retired->name == kDefaultConditions) {
    throw Refusal(Reason::kConflict, "the set \"default\" cannot be retired; load another under that name");
  }
  Log(Level::kInfo, "conditions_retired", {{"name", name}, {"hash", retired->hash}});
  decltype(live_)::node_type dropped;
  const std::lock_guard lock(mutex_);
  dropped = live_.extract(name);
}

ConditionsPtr ConditionsStore::Find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto found = live_.find(name.empty() ? kDefaultConditions : name);
  if (found != live_.end()) return found->second;
  const std::string problem = name.empty() ? "the request names no set of conditions, and this server has no default"
                                           : "there is no set of conditions " + Quoted(name);
  throw Refusal(Reason::kNotFound, problem + "; there are " + LiveNames());
}

ConditionsPtr ConditionsStore::FindFor(std::string_view name, const Schema& pipeline) const {
  static const ConditionsPtr kNone = std::make_shared<const ConditionsSet>(
      ConditionsSet{.name = std::string(kDefaultConditions),
                    .hash = HashOf({}),
                    .files = std::make_shared<const ConditionsFiles>(),
                    .pipelines = std::vector<ConditionsSet::Compiled>(Pipelines().size())});
  if (name.empty() && pipeline.conditions_files.empty()) {
    const std::lock_guard lock(mutex_);
    if (!live_.contains(kDefaultConditions)) return kNone;
  }
  return Find(name);
}

std::vector<ConditionsPtr> ConditionsStore::List() const {
  const std::lock_guard lock(mutex_);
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
