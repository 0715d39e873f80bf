// A result folder holds the tables of one job, and perhaps files of the user's. A hidden list in it names the job's
// files, so that the next job removes exactly those.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/formats/bytes/staging_directory.h"
#include "client/formats/tables/table_writer.h"

namespace levee::client {

// The table "compressed" is a stream, and has the same file in every format.
std::string TableFileName(std::string_view table, Format format);

// Returns whether some pipeline has a table of this name.
bool IsTableName(std::string_view name);

// Returns whether `levee submit` or `levee replay` has results in the directory. Each writes the tables events and
// errors.
bool HoldsSubmittedJob(const std::filesystem::path& directory);

class ResultFolder {
 public:
  enum class Mode : uint8_t {
    kReplace,  // The new files take the place of all the earlier job's.
    kExtend,   // The new files belong to the job that is there, and join its files.
  };

  // `names` are the files that will be written, besides the manifest. Throws UsageError if that would cost one of
  // `inputs` or a file that may be the user's, or would mix two jobs. Nothing in the directory changes before Commit.
  ResultFolder(std::filesystem::path directory, std::vector<std::string> names, std::span<const std::string> inputs,
               Mode mode = Mode::kReplace);

  const std::filesystem::path& staging() const { return staging_.path(); }
  // Returns the path at which to write one of the files.
  std::filesystem::path PathFor(const std::string& name) const { return staging_.PathFor(name); }

  // Puts the files in place, the manifest last, and returns the directory that has them. Those of a job that is not
  // complete replace nothing: they go to a new directory if they would.
  std::filesystem::path Commit(const std::string& manifest, bool complete);

 private:
  // Returns the files that a commit removes or replaces. Throws UsageError as the constructor does.
  std::vector<std::string> Outdated() const;
  std::vector<std::string> OutdatedWithoutList() const;
  bool Writes(const std::string& name) const;
  void WriteList(std::vector<std::string> names) const;

  std::filesystem::path directory_;
  std::vector<std::string> names_;
  Mode mode_;
  StagingDirectory staging_;
};

}  // namespace levee::client
