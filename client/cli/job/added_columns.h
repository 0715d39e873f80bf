// These columns are made by the command, and not by the server. A job gets them only if it asks.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "client/formats/tables/table_writer.h"

namespace levee::client {

// A table names its crystals in the first of these columns that it has.
inline constexpr std::array<std::string_view, 2> kCrystalColumns{"detid", "seed"};

// Makes the columns ieta, iphi, ix, iy and iz. A coordinate that does not apply to a crystal is 0.
class CrystalCoordinates {
 public:
  // Adds nothing if the table names no crystals. The columns are valid until the next call.
  void AddTo(const Table& table, std::vector<OutputColumn>& columns);

 private:
  std::array<std::vector<int16_t>, 5> values_;
};

// Returns a path as the column `file` has it: in UTF-8, and such that no spreadsheet takes it for a formula.
std::string FileLabel(const std::string& path);

}  // namespace levee::client
