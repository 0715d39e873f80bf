#include "client/cli/job/job_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "client/cli/job/interrupt.h"
#include "client/cli/report/terminal.h"
#include "server/base/host.h"

namespace levee::client {
namespace {

// The writing thread gets its work in portions of this size or age. A result beyond the last limit is written at once.
constexpr std::chrono::milliseconds kPortionAge{100};
constexpr size_t kPortionTasks = 4096;
constexpr size_t kPortionBytes = 4 << 20;
constexpr size_t kLargeResultBytes = 64 << 20;
// So many portions may wait, which lets the job read on while the tables are flushed for a checkpoint.
constexpr size_t kMaxPortions = 8;

bool IsPipe(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::is_other(path, absent);
}

// Lists all that decides the tables, apart from the inputs and the contents of the conditions.
Settings JobSettings(const SubmitArguments& arguments, const PipelineFiles& files, const Plan& plan) {
  const auto chosen = [](const auto& number) { return number ? fmt::to_string(*number) : ""; };
  Settings settings{{"the pipeline", std::string(files.name)},
                    {"the server's release", plan.catalog.release},
                    {"the command's release", std::string(server::Version())},
                    {"--conditions", Printable(arguments.conditions)},
                    {"--format", std::string(ExtensionOf(arguments.format).substr(1))},
                    {"--run", chosen(arguments.choice.run)},
                    {"--event", chosen(arguments.choice.event)},
                    {"--assume-run", fmt::to_string(arguments.assumed_run)},
                    {"--assume-lumi", fmt::to_string(arguments.assumed_lumi)},
                    {"--with-coordinates", fmt::to_string(arguments.with_coordinates)},
                    {"--with-file", fmt::to_string(arguments.with_file)}};
  for (const auto& [name, value] : arguments.options) settings["the option " + name] = value;
  for (const Catalog::TableInfo& table : plan.catalog.tables) {
    for (const Catalog::ColumnInfo& column : table.columns) settings["the table " + table.name] += column.name + " ";
  }
  if (arguments.with_file && arguments.format == Format::kNpz) {
    size_t longest = 0;
    for (const std::string& path : arguments.files) longest = std::max(longest, FileLabel(path).size());
    settings["the width of the column file"] = fmt::to_string(longest);
  }
  return settings;
}

void RequireSameSettings(Settings earlier, Settings now) {
  for (const auto& [name, value] : earlier) now.try_emplace(name);
  for (const auto& [name, value] : now) {
    if (earlier[name] != value)
      throw InvalidInput(fmt::format("{} was {}, and is now {}", name, Quoted(earlier[name]), Quoted(value)));
  }
}

}  // namespace

JobOutput::JobOutput(const SubmitArguments& arguments, const PipelineFiles& files, const Session& session, Plan& plan)
    : arguments_(arguments),
      settings_(JobSettings(arguments, files, plan)),
      directory_(arguments.out, arguments.format, plan.catalog, files, arguments.files),
      digests_(arguments.files, /*follows_reader=*/true),
      unfinished_(arguments.out, directory_.staging()) {
  if (arguments.with_coordinates) directory_.AddCoordinates();
  if (arguments.with_file) directory_.AddFileColumn(arguments.files);
  Manifest& manifest = directory_.manifest();
  for (const auto& [name, value] : arguments.options) manifest.options[name] = value;
  manifest.choice = arguments.choice;
  const auto is_piped = [&](const auto& table) {
    return IsPipe(std::filesystem::path(arguments.out) / table.second.file);
  };
  if (std::ranges::none_of(manifest.tables, is_piped))
    resumable_inputs_ = static_cast<size_t>(std::ranges::find_if(arguments.files, IsPipe) - arguments.files.begin());
  Resume(session, plan);
}

void JobOutput::Resume(const Session& session, Plan& plan) {
  try {
    resumed_ = unfinished_.Find();
    if (resumed_) RequireSameJob(*resumed_, session, plan);
  } catch (const InvalidInput& reason) {
    const std::string text =
        fmt::format("the unfinished job in {} cannot be resumed: {}", arguments_.out, reason.what());
    if (arguments_.resume) throw UsageError(text + ". Leave out --resume to start from the first input");
    PrintProblem(text + ". This job starts from the first input");
    resumed_.reset();
  }
  if (!resumed_) return;
  unfinished_.Restore(*resumed_);
  directory_.manifest() = resumed_->manifest;
  problems = resumed_->manifest.problems;
  if (!resumed_->manifest.set_hash().empty()) plan.job.conditions_hash = resumed_->manifest.set_hash();
}

void JobOutput::RequireSameJob(const Checkpoint& earlier, const Session& session, const Plan& plan) {
  RequireSameSettings(earlier.settings, settings_);
  const std::string& hash = earlier.manifest.set_hash();
  if (!hash.empty() && !session.Serves(plan.job, hash))
    throw InvalidInput(fmt::format("its conditions had the hash {}, and have changed", ShortHash(hash)));
  const std::vector<InputDigest>& done = earlier.manifest.inputs;
  if (done.size() > resumable_inputs_)
    throw InvalidInput(
        fmt::format("it has done {}, and this job starts with fewer files", Counted(done.size(), "input")));
  for (size_t index = 0; index < done.size(); ++index) {
    const std::string& path = arguments_.files[index];
    // A manifest cannot hold a name that is not UTF-8.
    if (done[index].path != path && Printable(path) == path)
      throw InvalidInput(fmt::format("its input {} was {}, and is now {}", index + 1, done[index].path, path));
  }
  for (size_t index = 0; index < done.size(); ++index) {
    digests_.Reach(index);
    const InputDigest& now = digests_.Await(index);
    if (now.sha256 != done[index].sha256 || now.bytes != done[index].bytes)
      throw InvalidInput(now.path + " has changed");
  }
}

void JobOutput::Add(const Result& result, EventOrigin origin) {
  for (const Table& table : result.tables()) {
    for (const Column& column : table.columns) task_bytes_ += column.bytes.size();
  }
  tasks_.emplace_back([this, result, origin] { directory_.Add(result, origin); });
  if (task_bytes_ >= kLargeResultBytes) return Drain();
  if (task_bytes_ >= kPortionBytes || tasks_.size() >= kPortionTasks ||
      std::chrono::steady_clock::now() >= portion_due_)
    StartWriting();
}

void JobOutput::Add(const FileFault& fault, size_t input) {
  tasks_.emplace_back([this, fault, input] { directory_.Add(fault, input); });
}

void JobOutput::AddOptionsOfFile(const Settings& options) {
  tasks_.emplace_back([this, options] { directory_.manifest().AddOptionsOfFile(options); });
}

void JobOutput::MarkDone(size_t inputs, uint64_t events_read) {
  if (inputs > resumable_inputs_) return;
  tasks_.emplace_back([this, inputs, events_read, problems = problems] {
    directory_.Flush();
    unsaved_ = {directory_.manifest(), settings_, events_read, unfinished_.MeasureFiles()};
    unsaved_->manifest.problems = problems;
    unsaved_->manifest.inputs.resize(inputs);
  });
  StartWriting();
}

void JobOutput::StartWriting() {
  const auto is_written = [](const std::shared_future<void>& portion) {
    return portion.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  while (!writing_.empty() && (writing_.size() >= kMaxPortions || is_written(writing_.front()))) {
    writing_.front().get();
    writing_.pop_front();
  }
  task_bytes_ = 0;
  portion_due_ = std::chrono::steady_clock::now() + kPortionAge;
  // Each portion waits for the one before it, and passes on its failure.
  auto write = [this, tasks = std::exchange(tasks_, {})](std::shared_future<void> before) mutable {
    if (before.valid()) std::exchange(before, {}).get();
    for (const std::function<void()>& task : std::exchange(tasks, {})) task();
    SaveCheckpoint(/*wait=*/false);
  };
  writing_.push_back(std::async(std::launch::async, std::move(write),
                                writing_.empty() ? std::shared_future<void>() : writing_.back()));
}

void JobOutput::Drain() {
  StartWriting();
  writing_.back().get();
}

// A checkpoint waits for the disk and for its inputs' hashes. The job goes on meanwhile, and a newer one may overtake
// it.
void JobOutput::SaveCheckpoint(bool wait) {
  if (saving_.valid() && (wait || saving_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)) {
    try {
      saving_.get();
    } catch (const std::runtime_error& error) {
      PrintProblem(fmt::format("this job keeps no more checkpoints to resume from: {}", error.what()));
      saves_checkpoints_ = false;
    }
  }
  if (saving_.valid() || !unsaved_ || !saves_checkpoints_) return;
  saving_ = std::async(std::launch::async, [this, checkpoint = *std::exchange(unsaved_, std::nullopt)]() mutable {
    for (size_t index = 0; InputDigest & input : checkpoint.manifest.inputs) input = digests_.Await(index++);
    // The checkpoints of another job go only now, so that a slip in a command which fails at once costs nothing.
    if (!std::exchange(has_checkpoint_, true) && !resumed_) unfinished_.Discard();
    unfinished_.Save(checkpoint);
  });
  if (wait) SaveCheckpoint(wait);
}

std::filesystem::path JobOutput::Commit(bool complete, bool stopped_early) {
  if (!stopped_early) unsaved_.reset();
  SaveCheckpoint(/*wait=*/true);
  directory_.manifest().problems = problems;
  directory_.manifest().inputs = digests_.Finish(/*wait=*/!WasInterrupted());
  std::filesystem::path written = directory_.Commit(complete);
  const bool is_own = has_checkpoint_ || resumed_;
  if (stopped_early && is_own) unfinished_.MarkPublished();
  if (!stopped_early && (is_own || complete)) unfinished_.Discard();
  return written;
}

}  // namespace levee::client
