#include "kernels/ecal/conditions/crystal_table.h"

#include <algorithm>
#include <functional>

#include <fmt/core.h>
#include "common/text/csv.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/geometry.h"
#include "kernels/ecal/conditions/tables.h"

namespace levee::ecal {
namespace {

constexpr size_t kDetIdColumn = 0;
constexpr float kMaxStatus = 31;

// The bounds are far outside any working detector's, and keep the fit's numbers finite.
std::vector<ValueColumn> ListCrystalColumns() {
  std::vector<ValueColumn> columns{{"status", 0, kMaxStatus, /*whole=*/true}};
  for (const char* gain : {"12", "6", "1"}) {
    columns.push_back({std::string("ped_g") + gain, 0, 4095});
    columns.push_back({std::string("rms_g") + gain, 0.001F, 4095});
  }
  columns.push_back({"gain_12_over_6", 0.1F, 100});
  columns.push_back({"gain_6_over_1", 0.1F, 100});
  columns.push_back({"intercalib", 0, 1000});
  columns.push_back({"laser", 0, 1000});
  columns.push_back({"time_calib_ns", -1000, 1000});
  for (int sample = 0; sample < kTemplateSamples; ++sample)
    columns.push_back({fmt::format("pulse{}", sample), sample == kPulsePeak ? kMinPulsePeak : -kMaxPulse, kMaxPulse});
  return columns;
}

// Every column but the status holds a float.
float& FloatOf(CrystalConstants& crystal, size_t column) {
  if (column >= kPulseShapes.first_column) return crystal.pulse.at(column - kPulseShapes.first_column);
  if (column < kGainRatios.first_column) {
    const size_t place = column - kPedestals.first_column;
    return (place % 2 == 0 ? crystal.pedestal : crystal.rms).at(place / 2);
  }
  constexpr std::array kOthers{&CrystalConstants::gain_12_over_6, &CrystalConstants::gain_6_over_1,
                               &CrystalConstants::intercalibration, &CrystalConstants::laser,
                               &CrystalConstants::time_calibration_ns};
  return crystal.*kOthers.at(column - kGainRatios.first_column);
}

std::vector<CsvColumn> CsvColumnsOf(std::span<const ValueColumn> values, bool required) {
  std::vector<CsvColumn> columns{{"detid"}};
  for (const ValueColumn& column : values) columns.push_back({column.name, required});
  return columns;
}

// Finds the crystal of each row, and refuses one that had a row before.
class CrystalRows {
 public:
  uint32_t Add(const CsvRow& row) {
    const auto found = CrystalIndex(static_cast<uint32_t>(row.Integer(kDetIdColumn, 0, UINT32_MAX)));
    if (!found) row.Reject(kDetIdColumn, "is not the DetId of an ECAL crystal");
    if (lines_[*found] != 0) {
      row.Fail(kDetIdColumn,
               fmt::format("crystal {} is repeated; it is also in line {}", CrystalName(*found), lines_[*found]));
    }
    lines_[*found] = static_cast<uint32_t>(row.line());
    return *found;
  }

  void Require(uint32_t crystals, std::string_view file, uint64_t last_line) const {
    const std::span required = std::span(lines_).first(crystals);
    const auto missing = std::ranges::count(required, 0);
    if (missing == 0) return;
    const auto first = static_cast<uint32_t>(std::ranges::find(required, 0) - required.begin());
    FailAt(file, last_line, "detid",
           fmt::format("the file ends, and crystal {} is missing ({} of {} have no row)", CrystalName(first), missing,
                       crystals));
  }

 private:
  std::vector<uint32_t> lines_ = std::vector<uint32_t>(kCrystals);
};

// The row was read with CsvColumnsOf the record's columns.
void TakeCells(const CsvRow& row, uint32_t index, const CrystalRecord& record, bool skip_empty, CrystalTable& table) {
  CrystalConstants only_checked{};
  CrystalConstants& crystal = table.crystals.empty() ? only_checked : table.crystals[index];
  uint32_t given = 0;
  for (size_t cell = 1, column = record.first_column; const ValueColumn& bounds : record.columns()) {
    if (!skip_empty || !row.Text(cell).empty()) {
      if (bounds.whole) {
        crystal.status = static_cast<uint32_t>(row.Integer(cell, 0, static_cast<int64_t>(bounds.most)));
      } else {
        FloatOf(crystal, column) = row.Float(cell, bounds.least, bounds.most);
      }
      given |= 1U << column;
    }
    ++cell;
    ++column;
  }
  if (!table.given.empty()) table.given[index] |= given;
}

void ReadColumns(const CrystalRecord& record, std::string_view text, uint32_t required, CrystalTable& table) {
  CrystalRows rows;
  const uint64_t lines = ReadCsv(record.file, text, CsvColumnsOf(record.columns(), /*required=*/true),
                                 [&](const CsvRow& row) { TakeCells(row, rows.Add(row), record, false, table); });
  rows.Require(required, record.file, lines);
}

// Since every column is optional, a misspelt one would override nothing, and nobody would notice.
void RefuseUnknownHeadings(const std::vector<std::string>& header, const CsvRow& row) {
  constexpr std::array<std::string_view, 8> kOtherHeadings{"detid", "comment", "comments", "note",
                                                           "notes", "remark",  "remarks",  "reason"};
  for (std::string heading : header) {
    std::ranges::replace(heading, ' ', '_');
    const auto is_heading = [&](std::string_view name) { return EqualsIgnoringCase(heading, name); };
    if (heading.empty() || std::ranges::any_of(kOtherHeadings, is_heading) ||
        std::ranges::any_of(CrystalColumns(), is_heading, &ValueColumn::name)) {
      continue;
    }
    FailAt(kOverridesFile, row.line(), Quoted(heading),
           fmt::format("{} has no such column; notes go under the heading comment", kCrystalsFile));
  }
}

}  // namespace

std::span<const ValueColumn> CrystalColumns() {
  static const std::vector<ValueColumn> kColumns = ListCrystalColumns();
  return kColumns;
}

float ValueOf(CrystalConstants crystal, size_t column) {
  return column == kChannelStatus.first_column ? static_cast<float>(crystal.status) : FloatOf(crystal, column);
}

CrystalTable DefaultCrystals(const Subdetectors& subdetectors) {
  CrystalTable table{std::vector(kCrystals, subdetectors[0].crystal), std::vector<uint32_t>(kCrystals)};
  std::ranges::fill(std::span(table.crystals).subspan(kBarrelCrystals), subdetectors[1].crystal);
  return table;
}

void ReadAllColumns(std::string_view text, uint32_t required, CrystalTable& table) {
  // The pulse's columns may be left out together. A file that mentions a pulse at its top needs them all, so that
  // misspelt headings are not passed over.
  constexpr size_t kTopBytes = 16 << 10;
  constexpr std::string_view kPulse = "pulse";
  bool has_pulse = false;
  for (size_t at = 0; at < std::min(text.size(), kTopBytes); ++at)
    has_pulse |= EqualsIgnoringCase(text.substr(at, kPulse.size()), kPulse);
  ReadColumns({kCrystalsFile, 0, has_pulse ? CrystalColumns().size() : kPulseShapes.first_column}, text, required,
              table);
}

void ReadRecord(const CrystalRecord& record, std::string_view text, CrystalTable& table) {
  ReadColumns(record, text, 0, table);
}

void ReadOverrides(std::string_view text, CrystalTable& table) {
  const CrystalRecord all{kOverridesFile, 0, CrystalColumns().size()};
  CrystalRows rows;
  bool is_first = true;
  CsvReader reader(all.file, CsvColumnsOf(all.columns(), /*required=*/false), [&](const CsvRow& row) {
    if (std::exchange(is_first, false)) RefuseUnknownHeadings(reader.header(), row);
    TakeCells(row, rows.Add(row), all, /*skip_empty=*/true, table);
  });
  reader.Feed(text);
  reader.Finish();
}

CrystalTable ReadCrystalFiles(const ConditionsFiles& files, const Subdetectors& subdetectors) {
  CrystalTable table = DefaultCrystals(subdetectors);
  if (const auto file = files.find(kCrystalsFile); file != files.end())
    ReadAllColumns(file->second, RequiredCrystals(files.contains(kEndcapMapFile)), table);
  for (const CrystalRecord& record : kCrystalRecords) {
    if (const auto file = files.find(record.file); file != files.end()) ReadRecord(record, file->second, table);
  }
  if (const auto file = files.find(kOverridesFile); file != files.end()) ReadOverrides(file->second, table);
  return table;
}

uint32_t RequiredCrystals(bool has_map) { return has_map ? kCrystals : kBarrelCrystals; }

std::span<const ValueColumn> CovarianceColumns() {
  static const std::vector<ValueColumn> kColumns = [] {
    std::vector<ValueColumn> columns(CovarianceMatrix().size());
    for (size_t index = 0; index < columns.size(); ++index) columns[index] = {fmt::format("cov{}", index), -1, 1};
    return columns;
  }();
  return kColumns;
}

std::vector<CrystalCovariance> ReadCovariances(std::string_view text) {
  std::vector<CrystalCovariance> covariances;
  CrystalRows rows;
  ReadCsv(kCovariancesFile, text, CsvColumnsOf(CovarianceColumns(), /*required=*/true), [&](const CsvRow& row) {
    const uint32_t crystal = rows.Add(row);
    CovarianceMatrix matrix;
    for (size_t index = 0; const ValueColumn& bounds : CovarianceColumns()) {
      matrix[index] = row.Float(index + 1, bounds.least, bounds.most);
      ++index;
    }
    if (const std::optional<CovarianceFault> fault = FindFault(matrix))
      row.Fail(fault->index + 1, "the covariance " + fault->problem);
    covariances.push_back({crystal, LowerTriangleOf(matrix)});
  });
  return covariances;
}

std::string WriteCrystalTable(const Subdetectors& subdetectors) {
  // Without the columns of the pulse, an edit of pulse_template in ecal_global.csv reaches every crystal.
  const std::span<const ValueColumn> columns = CrystalColumns().first(kPulseShapes.first_column);
  std::string text = "detid";
  for (const ValueColumn& column : columns) text.append(",").append(column.name);
  text += '\n';
  for (const bool barrel : {true, false}) {
    std::string cells;
    for (size_t column = 0; column < columns.size(); ++column)
      cells.append(",").append(FloatText(ValueOf(subdetectors[barrel ? 0 : 1].crystal, column)));
    for (const uint32_t detid : barrel ? AllDetIds().first(kBarrelCrystals) : AllDetIds().last(kEndcapCrystals))
      text.append(std::to_string(detid)).append(cells).append("\n");
  }
  return text;
}

}  // namespace levee::ecal
