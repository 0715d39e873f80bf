// A job of several inputs keeps checkpoints in the hidden directory DIR/.levee-unfinished, from which a later job
// resumes. That directory has a manifest of the inputs that are done, and a hard link to each file that the job writes.
// The links cost no space, and keep the files after a kill. The manifest says how much of each file counts.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "client/cli/job/manifest.h"

namespace levee::client {

// Calls throw std::runtime_error.
class UnfinishedJob {
 public:
  // `staging` is where the job writes the files that are meant for `directory`.
  UnfinishedJob(const std::filesystem::path& directory, std::filesystem::path staging);
  ~UnfinishedJob();
  UnfinishedJob(const UnfinishedJob&) = delete;
  UnfinishedJob& operator=(const UnfinishedJob&) = delete;

  // Returns the last checkpoint of an earlier job, if one left any. Throws InvalidInput if it cannot be trusted, or if
  // that job is still running.
  std::optional<Checkpoint> Find();
  // Puts the files into the staging directory as they were at the checkpoint.
  void Restore(const Checkpoint& checkpoint) const;

  // Returns the size of each file in the staging directory, for a checkpoint.
  std::map<std::string, uint64_t> MeasureFiles() const;
  // Writes the files through to the disk, and then the checkpoint.
  void Save(const Checkpoint& checkpoint);
  // Says that the job has stopped early, and has published its files.
  void MarkPublished() const;
  // Removes the checkpoints, unless they are those of another job that is running.
  void Discard();

 private:
  bool Lock();

  std::filesystem::path path_;
  std::filesystem::path staging_;
  int lock_ = -1;
};

}  // namespace levee::client
