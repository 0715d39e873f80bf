#include "tests/support/tpc_frames.h"

#include <algorithm>

#include "kernels/tpc/conditions/link_map.h"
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

std::string Version3Page() {
  std::string page(112, '\0');
  const auto put = [&page](size_t at, std::initializer_list<uint8_t> bytes) { std::ranges::copy(bytes, &page[at]); };
  put(0, {7, 64, 21, 0, 0, 0, 0, 0, 112, 0, 112});
  put(tpc::rdh::kDetectorField, {tpc::kZeroSuppressedField});
  put(64, {3, 0, 0, 0, 0, 0, 10, 0, 0, 0, 1, 0, 0, 0, 0, 0xFD});
  put(80, {0xFF, 3, 0, 0, 0, 0, 0, 0, 0, 0, 8, 0x10, 0, 1, 0, 0xFC, 0x44, 0x33, 0x22, 0x11});
  return page;
}

std::filesystem::path TpcDataPath(const std::string& name) { return SharedDir() / "tpc" / "data" / name; }

ConditionsFiles ReferenceTpcConditions() {
  return {{std::string(tpc::kLinkMapFile), ReadFile(TpcDataPath("link_map.csv.gz"))}};
}

ConditionsFiles MadeUpTpcConditions() {
  tpc::LinkMap map{};
  for (int region = 0; region < tpc::kRegions; ++region) {
    tpc::WiredPad* next = map[region].data();
    for (int row = 0; row < tpc::RegionAt(region).rows; ++row) {
      for (int pad = 0; pad < tpc::PadsIn(tpc::RegionAt(region).first_row + row); ++pad) {
        *next++ = {static_cast<uint8_t>(row), static_cast<uint8_t>(pad)};
      }
    }
  }
  return {{std::string(tpc::kLinkMapFile), tpc::WriteLinkMap(map)}};
}

}  // namespace levee::testing
