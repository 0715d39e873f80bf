// JobOutput is all that `levee submit --out` does on the disk: it writes the tables on another thread while the job
// reads on, hashes the inputs, keeps checkpoints, and resumes from those of an earlier job.
#pragma once

#include <chrono>
#include <deque>
#include <filesystem>
#include <functional>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/job/output_directory.h"
#include "client/cli/job/session.h"
#include "client/cli/job/unfinished_job.h"

namespace levee::client {

// A call throws std::runtime_error if this or an earlier write has failed. Nothing more can be written then.
class JobOutput {
 public:
  // Takes up an unfinished job with the same inputs, options and conditions, and then ties `plan` to those conditions.
  // Throws UsageError if the directory is unfit, or if --resume finds an unfinished job that is another.
  JobOutput(const SubmitArguments& arguments, const PipelineFiles& files, const Session& session, Plan& plan);

  // Returns what an earlier job has done, if this one resumes it.
  const std::optional<Checkpoint>& resumed() const { return resumed_; }

  void Add(const Result& result, EventOrigin origin);
  void Add(const FileFault& fault, size_t input);
  void AddOptionsOfFile(const Settings& options);
  // Says that the job is reading the input at this index.
  void Reach(size_t input) { digests_.Reach(input); }
  // Says that all which came of the first `inputs` has been added, and nothing else.
  void MarkDone(size_t inputs, uint64_t events_read);
  // Returns once all that was added has been written.
  void Drain();

  // Returns where the tables are. A job that `stopped_early` keeps its last checkpoint.
  std::filesystem::path Commit(bool complete, bool stopped_early);

  // The job adds its problems here, and they go into each later checkpoint and the manifest.
  std::vector<std::string> problems;

 private:
  void Resume(const Session& session, Plan& plan);
  // Throws InvalidInput, which says how the jobs differ.
  void RequireSameJob(const Checkpoint& earlier, const Session& session, const Plan& plan);
  void StartWriting();
  void SaveCheckpoint(bool wait);

  const SubmitArguments& arguments_;
  const Settings settings_;
  OutputDirectory directory_;
  InputDigests digests_;
  UnfinishedJob unfinished_;
  std::optional<Checkpoint> resumed_;
  size_t resumable_inputs_ = 0;  // A pipe cannot be read again, so only the inputs before the first one can be done.
  bool has_checkpoint_ = false;  // The thread of `saving_` sets this.

  std::vector<std::function<void()>> tasks_;
  size_t task_bytes_ = 0;
  std::chrono::steady_clock::time_point portion_due_;
  // While a portion in `writing_` runs, it has the directory and the next three members to itself.
  std::optional<Checkpoint> unsaved_;
  bool saves_checkpoints_ = true;
  std::future<void> saving_;
  std::deque<std::shared_future<void>> writing_;
};

}  // namespace levee::client
