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
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/job/input_digests.h"
#include "client/library/result.h"

namespace levee::client {

inline constexpr std::string_view kManifestFile = "manifest.json";
// Every manifest starts like this, and a user's own file of that name does not.
inline constexpr std::string_view kManifestStart = "{\n  \"levee_manifest\"";

class Manifest {
 public:
  struct Table {
    std::string file;
    uint64_t rows = 0;
    std::map<std::string, std::string> units;  // Columns without a unit are left out.
  };

  // Counts the event under its status and its conditions.
  void Add(const Result& result);
  // Notes the options of an event, if its file implies others than the job's.
  void AddOptionsOfFile(const Settings& of_event);
  std::string Text(bool complete) const;

  std::string release;
  std::string pipeline;
  std::vector<InputDigest> inputs;
  Settings options;
  EventChoice choice;
  std::map<std::string, Table> tables;
  std::array<uint64_t, 4> events{};  // The events are counted by Status.
  std::vector<std::string> problems;

 private:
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
};

// Returns the text of a folder's manifest with one more table. That table's own job may not have been complete.
// Throws InvalidInput.
std::string ManifestWithTable(const std::filesystem::path& directory, const std::string& name,
                              const Manifest::Table& table, bool complete);

// Returns a sentence for each way in which two folders were not made alike, or none if either has no manifest.
std::vector<std::string> CompareManifests(const std::filesystem::path& actual, const std::filesystem::path& expected);

}  // namespace levee::client
