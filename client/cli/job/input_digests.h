// Finds the size and the SHA-256 of a job's input files, while the job runs.
#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace levee::client {

struct InputDigest {
  std::string path;
  std::optional<uint64_t> bytes;
  std::string sha256;  // The hash is empty if the file was not read to its end.
};

// Threads of its own read regular files as they are stored, several at a time. A pipe can be read only once, so it is
// hashed as the job's InputFile reads it, after any unpacking. That has to be in the thread that made this object.
class InputDigests {
 public:
  // Unless it `follows_reader`, all files are hashed at once. Otherwise the hashing stays a few files ahead of Reach,
  // so that it and the job read each file from the disk only once.
  explicit InputDigests(const std::vector<std::string>& paths, bool follows_reader = false);
  ~InputDigests();

  // Says that the job has come to the input at this index.
  void Reach(size_t index);
  // Waits for the digest of an input that was reached and is no pipe. Any thread may call this.
  const InputDigest& Await(size_t index) const;
  // Inputs that were not reached get no hash. Without `wait`, neither do those that are not hashed yet. Call this once.
  std::vector<InputDigest> Finish(bool wait);

 private:
  struct Input;

  void HashInTurn();
  void Stop();

  std::vector<std::unique_ptr<Input>> inputs_;
  const size_t threads_;
  std::atomic<size_t> next_ = 0;
  std::atomic<size_t> allowed_;  // The inputs before this index may be hashed.
  std::atomic<bool> stopping_ = false;
  std::vector<std::future<void>> hashers_;
};

}  // namespace levee::client
