// These functions read and hash the files of a set of conditions.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/pipeline/pipeline.h"
#include "server/conditions/intervals.h"

namespace levee::server {

inline constexpr std::string_view kDefaultConditions = "default";
inline constexpr std::string_view kKnownFaultsFile = "known_faults.csv";
inline constexpr uint64_t kMaxConditionsFileBytes = 256 << 20;

// Returns the names of the files that the server or one of its pipelines reads. Each can also be a record.
std::vector<std::string_view> ConditionsFileNames();

// A source says where the files of a set are. Each is looked for in these members, in turn.
struct ConditionsSource {
  ConditionsSource() = default;
  ConditionsSource(ConditionsFiles contents) : files(std::move(contents)) {}  // NOLINT(google-explicit-constructor)

  ConditionsFiles files;                                   // The keys are paths in the set.
  std::map<std::string, std::string, std::less<>> hashes;  // The store has these files already.
  std::filesystem::path directory;                         // Only the files of intervals are read from here.
};

// Reads those of ConditionsFileNames() that are there, and intervals.csv. Adds empty entries for the directory's other
// tables (16 at most), so that loading names them in notices. Throws InvalidInput, also if the directory holds other
// files and none of a set's, which is most likely the wrong directory.
ConditionsSource ReadConditionsToLoad(const std::filesystem::path& directory);

// These two take a path of intervals.csv, and throw InvalidInput. The second keeps the file's hash, and not its bytes.
std::string ReadIntervalFile(const std::filesystem::path& directory, const std::string& path);
StoredFilePtr FileInDirectory(const std::filesystem::path& directory, const std::string& path);

// A ConditionsDirectory reads a set without a server, and checks only intervals.csv. Its calls throw InvalidInput.
class ConditionsDirectory {
 public:
  explicit ConditionsDirectory(std::filesystem::path directory);

  // Returns the files that hold for all time.
  const ConditionsFiles& fixed() const { return fixed_; }
  // Returns null for a plain set. The rows have no files.
  const Intervals* intervals() const { return intervals_ ? &*intervals_ : nullptr; }
  // Returns the plain set of the files that hold at the moment.
  ConditionsFiles At(Moment moment) const;
  // Returns the intervals, which the set has to have, with each file hashed.
  Intervals OpenedIntervals() const;
  std::string Hash() const;

 private:
  std::filesystem::path directory_;
  ConditionsFiles fixed_;
  std::optional<Intervals> intervals_;
};

// Returns the plain set that holds for simulated events, which have run 1.
inline ConditionsFiles ReadConditionsDirectory(const std::filesystem::path& directory) {
  return ConditionsDirectory(directory).At({1, 1});
}

// Returns the name's letters and digits in lower case, to match a name that was typed otherwise.
std::string Folded(std::string_view name);

// Returns the SHA-256, in hex, over each file in order of name: the name, a zero byte, the size in decimal, a zero
// byte, the bytes. Intervals count as one more file, with their HashedText.
std::string HashOf(const ConditionsFiles& files, const Intervals* intervals = nullptr);

}  // namespace levee::server
