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
#include "server/conditions/files.h"

namespace levee::server {
namespace {

constexpr size_t kMaxNameLength = 64;
constexpr size_t kMaxFiles = 64;
constexpr size_t kPlaceAlignment = 4096;
constexpr std::chrono::seconds kSlotWait{5};

uint64_t ReservedBytes(const Pipeline& pipeline) {
  return RoundUp(pipeline.schema().conditions_bytes, kPlaceAlignment);
}

uint64_t SlotBytes() {
  uint64_t bytes = 0;
  for (const Pipeline* pipeline : Pipelines()) bytes += ReservedBytes(*pipeline);
  return bytes;
}

Expected<void> CheckName(const std::string& name) {
  const auto plain = [](unsigned char c) {
    return c < 128 && (std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.');
  };
  if (!name.empty() && name.size() <= kMaxNameLength && std::ranges::all_of(name, plain)) return {};
  return Refuse(Reason::kInvalid, "{} cannot name a set of conditions; use 1 to {} letters, digits, '_', '-' and '.'",
                Quoted(name), kMaxNameLength);
}

// A Draft is a compiled set with its bytes, before they have a place in the store's memory.
struct Draft {
  ConditionsSet set;
  std::vector<std::vector<std::byte>> bytes;
};

Expected<Draft> Compile(const std::string& name, ConditionsFiles files) try {
  LEVEE_RETURN_IF_REFUSED(CheckName(name));
  if (files.size() > kMaxFiles) return TooLarge("the set", files.size(), "files", kMaxFiles, "send only its own");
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
    if (compiled.bytes.size() > ReservedBytes(*pipeline))
      throw std::logic_error("conditions exceed their schema's size");
    draft.set.pipelines.push_back({{0, compiled.bytes.size()}, std::move(compiled.notices)});
    draft.bytes.push_back(std::move(compiled.bytes));
  }
  draft.set.hash = HashOf(files);
  draft.set.files = std::make_shared<const ConditionsFiles>(std::move(files));
  return draft;
} catch (const InvalidInput& problem) {
  return Refused({Reason::kInvalid, problem.what()});
}

}  // namespace

// The spare slot takes a replacement while requests still use the set that it replaces.
uint64_t ConditionsStore::MemoryBytes(uint32_t capacity) { return (capacity + 1) * SlotBytes(); }

ConditionsStore::ConditionsStore(uint32_t capacity)
    : capacity_(capacity), memory_("levee-conditions", MemoryBytes(capacity)) {
  for (uint32_t slot = capacity + 1; slot-- > 0;) free_slots_.push_back(slot);
}

Expected<ConditionsSet> ConditionsStore::Check(const std::string& name, ConditionsFiles files) {
  Expected<Draft> draft = Compile(name, std::move(files));
  LEVEE_RETURN_IF_REFUSED(draft);
  return std::move(draft->set);
}

Expected<ConditionsPtr> ConditionsStore::Load(const std::string& name, ConditionsFiles files, bool force) {
  const MutexLock one_load(load_mutex_);
  Expected<Draft> compiled = Compile(name, std::move(files));
  LEVEE_RETURN_IF_REFUSED(compiled);
  Draft& draft = *compiled;
  if (!force) LEVEE_RETURN_IF_REFUSED(CheckKeepsFiles(draft.set));
  const Expected<uint32_t> taken = TakeSlot(name);
  LEVEE_RETURN_IF_REFUSED(taken);
  const uint32_t slot = *taken;
  uint64_t offset = slot * SlotBytes();
  for (size_t index = 0; index < draft.bytes.size(); ++index) {
    draft.set.pipelines[index].place.offset = offset;
    std::copy_n(draft.bytes[index].data(), draft.bytes[index].size(), memory_.bytes().data() + offset);
    offset += ReservedBytes(*Pipelines()[index]);
  }
  draft.set.generation = ++generations_;
  ConditionsPtr set(new ConditionsSet(std::move(draft.set)), [this, slot](const ConditionsSet* unused) {
    delete unused;
    FreeSlot(slot);
  });
  Log(Level::kInfo, "conditions_loaded", {{"name", name}, {"hash", set->hash}});
  ConditionsPtr replaced;
  const MutexLock lock(mutex_);
  replaced = std::exchange(live_[name], set);
  return set;
}

Expected<void> ConditionsStore::CheckKeepsFiles(const ConditionsSet& replacement) const {
  const MutexLock lock(mutex_);
  const auto live = live_.find(replacement.name);
  if (live == live_.end()) return {};
  std::string dropped;
  for (const auto& [file, contents] : *live->second->files) {
    if (!replacement.files->contains(file)) dropped.append(dropped.empty() ? "" : ", ").append(file);
  }
  if (dropped.empty()) return {};
  return Refuse(Reason::kConflict,
                "the set {} has {}, and its replacement does not; give --force to drop what is missing",
                replacement.name, dropped);
}

Expected<uint32_t> ConditionsStore::TakeSlot(const std::string& name) {
  const MutexLock lock(mutex_);
  if (!live_.contains(name) && live_.size() == capacity_) {
    return Refuse(Reason::kConflict,
                  "there is room for {} sets of conditions, and {} take it; retire one, or raise conditions_sets",
                  capacity_, LiveNames());
  }
  if (!slot_freed_.wait_for(mutex_, kSlotWait, [this]() LEVEE_REQUIRES(mutex_) { return !free_slots_.empty(); })) {
    return Refused({Reason::kBusy, "requests still use the sets of conditions that were replaced; try again", 1000});
  }
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

void ConditionsStore::FreeSlot(uint32_t slot) {
  const MutexLock lock(mutex_);
  free_slots_.push_back(slot);
  slot_freed_.notify_all();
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
                    .files = std::make_shared<const ConditionsFiles>(),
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
