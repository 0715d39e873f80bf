// manifest.json says what made a folder of results, and whether it is whole. docs/reference/manifest.md has the format.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/job/input_digests.h"
#include "client/library/result.h"

namespace levee::client {

inline constexpr std::string_view kManifestFile = "manifest.json";
// Every manifest starts like this, and a user's own file of that name does not.
inline constexpr std::string_view kManifestStart = "{\n  \"levee_manifest\"";

// An event has a place among all that the job reads, and starts in one of its inputs. Both count from 0.
struct EventOrigin {
  uint64_t entry = 0;
  size_t input = 0;
};

class Manifest {
 public:
  struct Table {
    std::string file;
    uint64_t rows = 0;
    std::map<std::string, std::string> units;  // Columns without a unit are left out.
    // The columns that the server gave stand in their order, each with NumPy's name of its type.
    std::vector<std::pair<std::string, std::string>> types;
  };

  // Counts the event under its status, its conditions and its input.
  void Add(const Result& result, EventOrigin origin);
  // Notes the options of an event, if its file implies others than the job's.
  void AddOptionsOfFile(const Settings& of_event);
  std::string Text(bool complete) const;
  // The hash is empty until an event has been added.
  const std::string& set_hash() const { return set_hash_; }

  std::string release;
  std::string pipeline;
  std::vector<InputDigest> inputs;
  Settings options;
  EventChoice choice;
  std::map<std::string, Table> tables;
  std::array<uint64_t, 4> events{};  // The events are counted by Status.
  std::vector<std::string> problems;

 private:
  friend struct ManifestJson;

  struct Served {
    uint64_t events = 0;
    EventId first;
    EventId last;
  };

  std::string set_name_;
  std::string set_hash_;
  std::map<std::string, Served> by_hash_;
  std::set<std::string> built_in_;
  std::set<std::string> notices_;
  std::set<Settings> options_of_files_;
  // Each input has the ranges of the entries that it gave, as their starts and ends.
  std::map<size_t, std::vector<std::array<uint64_t, 2>>> entries_;
};

// A checkpoint is the state of a job between two of its inputs. The manifest lists only the inputs that are done.
struct Checkpoint {
  Manifest manifest;
  Settings settings;  // Only a job with the same settings may go on from here.
  uint64_t events_read = 0;
  std::map<std::string, uint64_t> file_sizes;

  std::string Text() const;
  // Reads the manifest.json that has such a text. Throws InvalidInput.
  static Checkpoint Read(const std::filesystem::path& directory);
};

// Returns the paths of the inputs that a folder's manifest lists, or none if it has no manifest. Throws InvalidInput.
std::vector<std::string> InputsOfFolder(const std::filesystem::path& directory);

// Returns the text of a folder's manifest with one more table. That table's own job may not have been complete.
// Throws InvalidInput.
std::string ManifestWithTable(const std::filesystem::path& directory, const std::string& name,
                              const Manifest::Table& table, bool complete);

// Returns a sentence for each way in which two folders were not made alike, or none if either has no manifest.
std::vector<std::string> CompareManifests(const std::filesystem::path& actual, const std::filesystem::path& expected);

}  // namespace levee::client
