#include "client/cli/sets/number_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <limits>

#include "client/cli/report/terminal.h"
#include "common/text/csv.h"
#include "kernels/ecal/conditions/crystal_table.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/geometry.h"
#include "kernels/ecal/conditions/tables.h"
#include "kernels/errors/error_site.h"
#include "kernels/matrix_element/model/param_card.h"
#include "kernels/tpc/conditions/conditions.h"
#include "kernels/tpc/conditions/link_map.h"
#include "server/conditions/files.h"

namespace levee::client {
namespace {

constexpr std::string_view kCrystalsTable = "ECAL's crystals";
constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

ecal::Subdetectors SubdetectorsOf(const ConditionsFiles& files) {
  const auto global = files.find(ecal::kGlobalFile);
  return global != files.end() ? ecal::ReadGlobalTable(global->second) : ecal::DefaultSubdetectors();
}

NumberTable CrystalsOf(const ConditionsFiles& files) {
  const ecal::CrystalTable crystals = ecal::ReadCrystalFiles(files, SubdetectorsOf(files));
  NumberTable table;
  for (const ecal::ValueColumn& column : ecal::CrystalColumns()) table.columns.push_back(column.name);
  for (uint32_t crystal = 0; crystal < ecal::kCrystals; ++crystal) {
    std::vector<double>& row = table.rows["crystal " + ecal::CrystalName(crystal)];
    for (size_t column = 0; column < table.columns.size(); ++column)
      row.push_back(ecal::ValueOf(crystals.crystals[crystal], column));
  }
  return table;
}

NumberTable GlobalsOf(const ConditionsFiles& files) {
  enum : uint8_t { kSubdet, kName, kIndex, kValue };
  NumberTable table;
  const auto add = [&](const CsvRow& row) {
    const std::string name = fmt::format("{} {}", row.Text(kSubdet), row.Text(kName));
    if (table.columns.empty() || table.columns.back() != name) table.columns.push_back(name);
    std::vector<double>& values = table.rows[fmt::format("index {}", row.Text(kIndex))];
    values.resize(table.columns.size(), kNoValue);
    values.back() = row.Number<float>(kValue);
  };
  ReadCsv(ecal::kGlobalFile, ecal::WriteGlobalTable(SubdetectorsOf(files)),
          {{"subdet"}, {"name"}, {"index"}, {"value"}}, add);
  return table;
}

NumberTable ParametersOf(const ConditionsFiles& files) {
  namespace me = matrix_element;
  const auto given = files.find(me::kCardFile);
  const me::ParamCard card = me::ReadParamCard(me::kCardFile, given != files.end() ? given->second : me::BuiltInCard());
  NumberTable table;
  for (int parameter = 0; parameter < me::kParameters; ++parameter) {
    table.columns.push_back(me::NameOf(static_cast<me::Parameter>(parameter)));
    table.rows["the card"].push_back(card.values.at(parameter).value_or(kNoValue));
  }
  return table;
}

NumberTable TpcConstantsOf(const tpc::Constants& constants) {
  NumberTable table;
  for (const tpc::ConstantSchema& constant : tpc::kConstants) {
    table.columns.emplace_back(constant.name);
    table.rows["the TPC"].push_back(constants.*constant.value);
  }
  return table;
}

NumberTable TpcFieldOf(const tpc::FieldShape& shape) {
  NumberTable table{.columns = {"bx", "by", "bz"}};
  for (size_t i = 0; const tpc::Position& term : shape.terms)
    table.rows[fmt::format("term {}", tpc::kFieldTerms.at(i++))] = {term.x, term.y, term.z};
  return table;
}

NumberTable TpcCorrectionsOf(std::string_view text) {
  enum : uint8_t { kSector, kRow, kYOverX, kDrift, kDx, kDy, kDz };
  NumberTable table{.columns = {"dx", "dy", "dz"}};
  ReadCsv(tpc::kCorrectionsFile, text, tpc::CorrectionColumns(), [&](const CsvRow& row) {
    const auto number = [&](size_t column) { return row.Number<float>(column); };
    table.rows[fmt::format("sector {}, row {}, y_over_x {:.4g}, drift {:.4g}", number(kSector), number(kRow),
                           number(kYOverX), number(kDrift))] = {number(kDx), number(kDy), number(kDz)};
  });
  return table;
}

// A known fault has no value. Its cells are its name, and 1 says that it is listed.
NumberTable KnownFaultsOf(std::string_view text) {
  NumberTable table{.columns = {"listed"}, .of_other_rows = {0}};
  std::vector<CsvColumn> columns;
  for (const SiteField& field : kSiteFields) columns.push_back({field.name, /*required=*/columns.empty()});
  ReadCsv(server::kKnownFaultsFile, text, columns, [&](const CsvRow& row) {
    std::vector<std::string> cells;
    for (size_t column = 0; column < columns.size(); ++column) {
      if (!row.Text(column).empty()) cells.push_back(fmt::format("{} {}", columns[column].name, row.Text(column)));
    }
    table.rows[Joined(cells)] = {1};
  });
  return table;
}

// The key columns name a row, and every other cell that holds a number is a value.
NumberTable KeyedCsvOf(std::string_view file, std::string_view text, const std::vector<CsvColumn>& keys) {
  NumberTable table;
  std::vector<size_t> places;
  NumberParser numbers;
  CsvReader reader(file, keys, [&](const CsvRow& row) {
    for (size_t place = 0; table.rows.empty() && place < reader.header().size(); ++place) {
      std::string name = reader.header()[place];
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return c == ' ' ? '_' : std::tolower(c); });
      if (std::ranges::count(keys, name, &CsvColumn::name) > 0) continue;
      table.columns.push_back(name);
      places.push_back(place);
      numbers = reader.number_parser();
    }
    std::vector<std::string> key;
    for (size_t column = 0; column < keys.size(); ++column)
      key.push_back(fmt::format("{} {}", keys[column].name, row.Number<int64_t>(column)));
    std::vector<double>& values = table.rows[Joined(key)];
    for (float value = 0; const size_t place : places)
      values.push_back(numbers.Parse(row.cells()[place], value) == NumberFault::kNone ? static_cast<double>(value)
                                                                                      : kNoValue);
  });
  reader.Feed(text);
  reader.Finish();
  return table;
}

}  // namespace

std::span<const double> NumberTable::Row(const std::string& name) const {
  const auto found = rows.find(name);
  return found != rows.end() ? found->second : of_other_rows;
}

double CellOf(std::span<const double> row, size_t column) { return column < row.size() ? row[column] : kNoValue; }

std::string_view TableOfFile(std::string_view file) {
  const bool of_crystals = file == ecal::kCrystalsFile || file == ecal::kOverridesFile ||
                           std::ranges::count(ecal::kCrystalRecords, file, &ecal::CrystalRecord::file) > 0;
  return of_crystals ? kCrystalsTable : file;
}

NumberTable ReadNumberTable(std::string_view table, const ConditionsFiles& files) {
  if (table == kCrystalsTable) return CrystalsOf(files);
  if (table == ecal::kGlobalFile) return GlobalsOf(files);
  if (table == matrix_element::kCardFile) return ParametersOf(files);
  const auto file = files.find(table);
  if (table == server::kKnownFaultsFile) return KnownFaultsOf(file != files.end() ? file->second : "kind");
  if (table == tpc::kPadGainsFile) {
    NumberTable gains{.columns = {"gain"}, .of_other_rows = {1}};
    if (file == files.end()) return gains;
    const NumberTable all = KeyedCsvOf(table, file->second, {{"sector"}, {"row"}, {"pad"}});
    const size_t gain = std::ranges::find(all.columns, "gain") - all.columns.begin();
    for (const auto& [pad, values] : all.rows) gains.rows[pad] = {CellOf(values, gain)};
    return gains;
  }
  if (table == tpc::kGlobalFile)
    return TpcConstantsOf(file != files.end() ? tpc::ReadGlobalTable(file->second).constants : tpc::Constants());
  if (table == tpc::kFieldFile)
    return TpcFieldOf(file != files.end() ? tpc::ReadFieldShape(file->second) : tpc::FieldShape());
  if (file == files.end()) return {};
  if (table == tpc::kCorrectionsFile) return TpcCorrectionsOf(file->second);
  if (table == ecal::kEndcapMapFile) return KeyedCsvOf(table, file->second, {{"dcc"}, {"tower"}, {"strip"}, {"xtal"}});
  if (table == tpc::kLinkMapFile) return KeyedCsvOf(table, file->second, {{"region"}, {"link"}, {"channel"}});
  if (table.starts_with("ecal_")) return KeyedCsvOf(table, file->second, {{"detid"}});
  // The values of a file that is not listed here are not read, and it is compared by its bytes.
  return {};
}

}  // namespace levee::client
