#include "server/conditions/set.h"

#include <algorithm>
#include <future>
#include <set>
#include <utility>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "kernels/registry.h"
#include "server/base/host.h"
#include "server/conditions/files.h"

namespace levee::server {
namespace {

// Each thread holds one file in memory while it checks it.
constexpr size_t kMaxCheckingThreads = 4;

struct FileToCheck {
  std::string_view record;
  const Interval* row;
};

bool ReadsFile(const Schema& pipeline, std::string_view name) {
  return std::ranges::count(pipeline.conditions_files, name) > 0;
}

// The readers call a file by its record's name, and the user needs its path.
void CheckFile(const FileToCheck& file, std::span<const std::string> others) try {
  const std::string text = file.row->file->read();
  if (file.record == kKnownFaultsFile) static_cast<void>(KnownFaults(text));
  for (const Pipeline* pipeline : Pipelines()) {
    if (ReadsFile(pipeline->schema(), file.record)) return pipeline->CheckConditionsFile(file.record, text, others);
  }
} catch (const InvalidInput& problem) {
  const std::string_view message = problem.what();
  const std::string rest =
      message.starts_with(file.record) ? std::string(message.substr(file.record.size())) : fmt::format(": {}", message);
  throw InvalidInput(
      fmt::format("{}{} (it is {} in {}, line {})", file.row->path, rest, file.record, kIntervalsFile, file.row->line));
}

// Returns the files of the set's intervals that are not in `seen`, and adds them to that.
std::vector<FileToCheck> UnseenFiles(const ConditionsSet& set,
                                     std::set<std::pair<std::string_view, std::string_view>>& seen) {
  std::vector<FileToCheck> files;
  for (const IntervalRecord& record : set.intervals->records()) {
    for (const Interval& row : record.rows) {
      if (row.file && seen.emplace(record.name, row.file->hash).second) files.push_back({record.name, &row});
    }
  }
  return files;
}

}  // namespace

const SetVersion* ConditionsSet::FindVersion(std::string_view wanted) const {
  const auto found = std::find_if(versions.rbegin(), versions.rend(),
                                  [&](const SetVersion& version) { return wanted.empty() || version.hash == wanted; });
  return found == versions.rend() ? nullptr : &*found;
}

std::vector<std::string> ConditionsSet::FileNames() const {
  std::vector<std::string> names;
  for (const auto& [file_name, file] : *files) names.push_back(file_name);
  if (!intervals) return names;
  for (const IntervalRecord& record : intervals->records()) names.push_back(record.name);
  std::ranges::sort(names);
  return names;
}

bool ConditionsSet::Varies(const Schema& pipeline) const {
  return intervals && std::ranges::any_of(intervals->records(), [&](const IntervalRecord& record) {
           return ReadsFile(pipeline, record.name);
         });
}

std::vector<std::string> ConditionsSet::LastingNotices() const {
  std::vector<std::string> all = notices;
  for (size_t index = 0; index < pipelines.size(); ++index) {
    if (!Varies(Pipelines()[index]->schema()))
      all.insert(all.end(), pipelines[index].notices.begin(), pipelines[index].notices.end());
  }
  return all;
}

KnownFaults KnownFaultsOf(const ConditionsFiles& files) {
  const auto faults = files.find(kKnownFaultsFile);
  return faults == files.end() ? KnownFaults() : KnownFaults(faults->second);
}

std::vector<std::byte> CompileFor(const Pipeline& pipeline, const ConditionsFiles& files,
                                  ConditionsSet::Compiled& compiled) {
  CompiledConditions made = pipeline.CompileConditions(files);
  if (!made.built_in) {
    made.built_in.emplace();
    for (const auto& [name, text] : pipeline.BuiltInConditions()) {
      if (!files.contains(name)) made.built_in->push_back(name);
    }
  }
  compiled = {{0, made.bytes.size()}, std::move(made.notices), std::move(*made.built_in)};
  return std::move(made.bytes);
}

void CheckIntervalFiles(const ConditionsSet& set, const ConditionsSet* checked, TextPool& text) {
  const std::vector<std::string> names = set.FileNames();
  std::set<std::pair<std::string_view, std::string_view>> seen;
  if (checked != nullptr && checked->intervals && checked->FileNames() == names) UnseenFiles(*checked, seen);
  const std::vector<FileToCheck> files = UnseenFiles(set, seen);
  const size_t threads = std::min({files.size(), kMaxCheckingThreads, size_t{HostCores()}});
  std::vector<std::future<void>> shares;
  shares.reserve(threads);
  for (size_t thread = 0; thread < threads; ++thread) {
    shares.push_back(std::async(std::launch::async, [&, thread] {
      for (size_t index = files.size() * thread / threads; index < files.size() * (thread + 1) / threads; ++index) {
        const TextPool::Charge charge = text.TakeForWork(files[index].row->file->size);
        CheckFile(files[index], names);
      }
    }));
  }
  // The shares are in order, so the first fault is the one that is thrown.
  for (std::future<void>& share : shares) share.get();
}

}  // namespace levee::server
