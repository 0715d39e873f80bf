// Turns CMS's dumps of one record into a file of a set. docs/use/cms-conditions.md lists the records.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/ecal/conditions/cms_dumps.h"

namespace levee::ecal {

struct ImportInput {
  std::vector<Dump> dumps;            // There is at least one.
  std::optional<std::string> global;  // This is the ecal_global.csv that the set has already.
};

struct ImportedFile {
  std::string text;
  std::vector<std::string> notices;
  // A record of ecal_global.csv keeps what that file had, except for these names.
  std::vector<std::string> replaced_names;
};

struct CmsRecord {
  std::string_view name;
  std::string_view file;
  ImportedFile (*import)(const ImportInput& input);  // It throws InvalidInput, with file, line and cause.
};

std::span<const CmsRecord> CmsRecords();

// A quantity of ecal_global.csv, as a dump labels it.
struct GlobalLabel {
  std::string_view label;
  std::string_view subdet;
  std::string_view name;
  size_t values;
};

// Reads dumps in which each of `labels` is followed by its values, and merges those into the set's ecal_global.csv.
ImportedFile ImportGlobal(const ImportInput& input, std::span<const GlobalLabel> labels);

}  // namespace levee::ecal
