#include <algorithm>

#include <fmt/core.h>
#include "common/text/csv.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/geometry.h"
#include "kernels/ecal/conditions/tables.h"

namespace levee::ecal {
namespace {

constexpr size_t kDetIdColumn = 0;
constexpr size_t kStatusColumn = 1;
constexpr size_t kFirstFloatColumn = 2;
constexpr int64_t kMaxStatus = 31;

struct FloatColumn {
  std::string name;
  float* value;
  float least;
  float most;
};

// The bounds are far outside any working detector's, and keep the fit's numbers finite.
std::vector<FloatColumn> FloatColumnsOf(CrystalConstants& crystal) {
  constexpr std::array<const char*, kGains> kGainNames{"12", "6", "1"};
  std::vector<FloatColumn> columns;
  for (int gain = 0; gain < kGains; ++gain) {
    columns.push_back({std::string("ped_g") + kGainNames[gain], &crystal.pedestal[gain], 0, 4095});
    columns.push_back({std::string("rms_g") + kGainNames[gain], &crystal.rms[gain], 0.001F, 4095});
  }
  columns.push_back({"gain_12_over_6", &crystal.gain_12_over_6, 0.1F, 100});
  columns.push_back({"gain_6_over_1", &crystal.gain_6_over_1, 0.1F, 100});
  columns.push_back({"intercalib", &crystal.intercalibration, 0, 1000});
  columns.push_back({"laser", &crystal.laser, 0, 1000});
  columns.push_back({"time_calib_ns", &crystal.time_calibration_ns, -1000, 1000});
  for (int sample = 0; sample < kTemplateSamples; ++sample) {
    columns.push_back({fmt::format("pulse{}", sample), &crystal.pulse[sample],
                       sample == kPulsePeak ? kMinPulsePeak : -kMaxPulse, kMaxPulse});
  }
  return columns;
}

}  // namespace

std::optional<CrystalConstants> ReadCrystalTable(std::string_view text, std::span<CrystalConstants> crystals) {
  std::vector<CrystalConstants> unused;
  CrystalConstants crystal{};
  const std::vector<FloatColumn> floats = FloatColumnsOf(crystal);
  std::vector<CsvColumn> columns{{"detid"}, {"status"}};
  for (const FloatColumn& column : floats) columns.push_back({column.name});

  std::vector<uint64_t> line_of(kCrystals);
  const uint64_t lines = ReadCsv(kCrystalsFile, text, columns, [&](const CsvRow& row) {
    const auto found = CrystalIndex(static_cast<uint32_t>(row.Integer(kDetIdColumn, 0, UINT32_MAX)));
    if (!found) row.Reject(kDetIdColumn, "is not the DetId of an ECAL crystal");
    const uint32_t index = *found;
    if (line_of[index] != 0) {
      row.Fail(kDetIdColumn,
               fmt::format("crystal {} is repeated; it is also in line {}", CrystalName(index), line_of[index]));
    }
    line_of[index] = row.line();
    crystal.status = static_cast<uint32_t>(row.Integer(kStatusColumn, 0, kMaxStatus));
    size_t place = kFirstFloatColumn;
    for (const FloatColumn& column : floats) *column.value = row.Float(place++, column.least, column.most);
    (index < crystals.size() ? crystals[index] : unused.emplace_back()) = crystal;
  });

  line_of.resize(crystals.size());
  if (const auto missing = std::count(line_of.begin(), line_of.end(), 0); missing > 0) {
    const auto first = static_cast<uint32_t>(std::find(line_of.begin(), line_of.end(), 0) - line_of.begin());
    FailAt(kCrystalsFile, lines, "detid",
           fmt::format("the file ends, and crystal {} is missing ({} of {} have no row)", CrystalName(first), missing,
                       crystals.size()));
  }
  const bool uniform =
      unused.size() == kEndcapCrystals && std::ranges::count(unused, unused.front()) == kEndcapCrystals;
  return uniform ? std::optional(unused.front()) : std::nullopt;
}

std::string WriteCrystalTable(const Subdetectors& subdetectors) {
  CrystalConstants crystal{};
  const std::vector<FloatColumn> floats = FloatColumnsOf(crystal);
  std::string text = "detid,status";
  for (const FloatColumn& column : floats) text.append(",").append(column.name);
  text += '\n';
  for (const bool barrel : {true, false}) {
    crystal = subdetectors[barrel ? 0 : 1].crystal;
    std::string cells = std::to_string(crystal.status);
    for (const FloatColumn& column : floats) cells.append(",").append(FloatText(*column.value));
    for (const uint32_t detid : barrel ? AllDetIds().first(kBarrelCrystals) : AllDetIds().last(kEndcapCrystals)) {
      text.append(std::to_string(detid)).append(",").append(cells).append("\n");
    }
  }
  return text;
}

}  // namespace levee::ecal
