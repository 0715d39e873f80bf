// Reads the lines of the text dumps that CMS's ECAL tools write. docs/use/cms-conditions.md has the layouts. Everything
// here throws InvalidInput, with file, line and cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/text/numbers.h"
#include "kernels/ecal/conditions/crystal_table.h"
#include "kernels/ecal/conditions/geometry.h"

namespace levee::ecal {

struct Dump {
  std::string name;  // Messages call the file by this name.
  std::string text;
};

struct DumpPlace {
  [[noreturn]] void Fail(std::string_view column, std::string_view problem) const;

  std::string_view file;
  uint64_t line = 0;
};

// Calls `visit` with each line that is neither empty nor a comment. Refuses a dump of several intervals. Returns the
// place of the last line.
DumpPlace ReadDumpLines(const Dump& dump, const std::function<void(const DumpPlace&, std::string_view)>& visit);

float ReadDumpValue(const DumpPlace& place, std::string_view word, const ValueColumn& column, NumberParser& numbers);

// A layout says what stands around the values in a crystal's line.
enum class DumpLayout : uint8_t {
  kCommon,      // ix iy iz VALUES detid, as conddb_dumper writes it
  kDetIdFirst,  // detid VALUES
  kCondTools,   // is_barrel detid VALUES, as CondTools/Ecal reads pulses. It may leave out crystals.
  kLaserTools,  // P detid VALUES, below one line that starts with T, as EcalLaserCondTools writes it
};

// Holds the values of all crystals, in order of DetId.
struct CrystalDump {
  std::span<float> Of(uint32_t crystal) { return std::span(values).subspan(crystal * columns, columns); }

  size_t columns;
  std::vector<float> values = std::vector<float>(kCrystals * columns);
  std::vector<DumpPlace> places = std::vector<DumpPlace>(kCrystals);  // The line is 0 if a crystal was left out.
};

// Reads the parts of one record, each in one of `layouts`. Every crystal needs exactly one line.
CrystalDump ReadCrystalDump(std::span<const Dump> parts, std::span<const ValueColumn> columns,
                            std::span<const DumpLayout> layouts);

// Returns Levee's file: `detid`, and then the columns.
std::string WriteCrystalCsv(std::span<const ValueColumn> columns, CrystalDump dump);

}  // namespace levee::ecal
