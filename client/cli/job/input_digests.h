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

// A thread of its own reads regular files as they are stored. A pipe can be read only once, so it is hashed as the
// job's InputFile reads it, after any unpacking. That has to be in the thread that made this object.
class InputDigests {
 public:
  explicit InputDigests(const std::vector<std::string>& paths);
  ~InputDigests();

  // Without `wait`, files that are not hashed yet get no hash. Call this once.
  std::vector<InputDigest> Finish(bool wait);

 private:
  struct Input;

  std::vector<std::unique_ptr<Input>> inputs_;
  std::atomic<bool> stopping_ = false;
  std::future<void> hashed_;
};

}  // namespace levee::client
