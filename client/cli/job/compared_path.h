// ROOT and Parquet files are written by Levee's Python package, which also has the libraries to read them. So `levee
// compare` has that package's command levee-convert turn them into a temporary folder of Arrow files.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "client/cli/job/scratch_directory.h"

namespace levee::client {

class ComparedPath {
 public:
  // Throws InvalidInput if there is nothing at the path, or if it cannot be converted.
  explicit ComparedPath(std::filesystem::path given);

  // Returns the table or the directory of tables to read.
  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path folder() const { return std::filesystem::is_directory(path_) ? path_ : path_.parent_path(); }
  // Puts the user's own path in the place of the temporary one.
  std::string NameOf(std::string text) const;

 private:
  std::filesystem::path given_;
  std::filesystem::path path_;
  std::optional<ScratchDirectory> scratch_;
};

}  // namespace levee::client
