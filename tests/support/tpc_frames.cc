#include "tests/support/tpc_frames.h"

#include "tests/support/environment.h"

namespace levee::testing {

std::vector<Numbers> TpcRows(const EventResult& result, const std::string& table) {
  std::vector<Numbers> rows(result.columns.at(table + ".sector").size());
  for (const std::string& name : table == "digits" ? kDigitColumns : kClusterColumns) {
    const Bytes& column = result.columns.at(std::string(table).append(".").append(name));
    for (size_t row = 0; row < rows.size(); ++row) {
      const size_t width = column.size() / rows.size();
      std::memcpy(&rows[row].emplace_back(0), &column[row * width], width);
    }
  }
  return rows;
}

std::filesystem::path TpcDataPath(const std::string& name) { return SharedDir() / "tpc" / "data" / name; }

ConditionsFiles ReferenceTpcConditions() {
  return {{std::string(tpc::kLinkMapFile), ReadFile(TpcDataPath("link_map.csv.gz"))}};
}

ConditionsFiles MadeUpTpcConditions() {
  std::string text = "region,link,channel,row,pad\n";
  for (int row = 0, channel = 0; row < tpc::kRows; ++row) {
    const int region = tpc::RegionOf(row);
    if (row == tpc::RegionAt(region).first_row) channel = 0;
    for (int pad = 0; pad < tpc::PadsIn(row); ++pad, ++channel) {
      for (const int number : {region, channel / tpc::kChannels, channel % tpc::kChannels, row, pad}) {
        text.append(std::to_string(number)).append(",");
      }
      text.back() = '\n';
    }
  }
  return {{std::string(tpc::kLinkMapFile), text}};
}

}  // namespace levee::testing
