// Every file that the command writes is first written aside, and gets its name only once all its companions are whole.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace levee::client {

// A staging directory is hidden inside the one that the files are meant for. Files that are not committed vanish with
// this object, and those of a killed process with the next StagingDirectory there. Calls throw std::runtime_error.
class StagingDirectory {
 public:
  // Makes `target`, with its parents, unless it is there.
  explicit StagingDirectory(std::filesystem::path target);
  ~StagingDirectory();
  StagingDirectory(const StagingDirectory&) = delete;
  StagingDirectory& operator=(const StagingDirectory&) = delete;

  const std::filesystem::path& path() const { return path_; }
  // Returns where to write the file that is to become target/name. A pipe or device of that name is written directly.
  std::filesystem::path PathFor(const std::string& name) const;

  // Moves all files into the target, and removes those there that `find_outdated` names. If any step fails, the target
  // stays as it was. Other commits to the same target wait. The file named `last` is the first to go and the last to
  // come, so it is there only while all the others are.
  void Commit(const std::function<std::vector<std::string>()>& find_outdated = nullptr, std::string_view last = {});

  // Leaves the target alone, and keeps the files in a new directory TARGET.incomplete-N, which it returns.
  std::filesystem::path CommitBeside();

 private:
  void Exchange(const std::vector<std::string>& incoming, const std::vector<std::string>& outgoing);

  std::filesystem::path target_;
  std::filesystem::path path_;
  bool made_target_ = false;
  int lock_ = -1;  // The lock tells other processes that the directory is in use.
};

// Calls write(staged_path), and commits that file and any that it wrote beside it. Of the files that are named like
// `path` with one of `companion_suffixes`, those that were not written anew are removed.
void WriteAside(const std::filesystem::path& path, const std::function<void(const std::filesystem::path&)>& write,
                const std::vector<std::string>& companion_suffixes = {});

// Throws std::runtime_error if the staged file would replace one with other contents. An empty file has none to lose.
void RequireNothingLost(const std::filesystem::path& staged);

// Returns the path that a staged file will have, for messages. Any other path stays as it is.
std::filesystem::path FinalPathOf(const std::filesystem::path& path);

}  // namespace levee::client
