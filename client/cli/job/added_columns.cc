#include "client/cli/job/added_columns.h"

#include <algorithm>

#include "common/text/numbers.h"
#include "kernels/ecal/ids.h"

namespace levee::client {
namespace {

constexpr std::array<std::string_view, 5> kCoordinateNames{"ieta", "iphi", "ix", "iy", "iz"};

// This is the inverse of BarrelDetId and EndcapDetId.
std::array<int, 5> CoordinatesOf(uint32_t detid) {
  const auto field = [detid](int first_bit, int bits) {
    return static_cast<int>(detid >> first_bit & ((1U << bits) - 1));
  };
  if (detid == 0) return {};
  if (ecal::IsBarrelDetId(detid)) return {(2 * field(16, 1) - 1) * field(9, 7), field(0, 9), 0, 0, 0};
  return {0, 0, field(7, 7), field(0, 7), 2 * field(14, 1) - 1};
}

}  // namespace

void CrystalCoordinates::AddTo(const Table& table, std::vector<OutputColumn>& columns) {
  for (const std::string_view name : kCrystalColumns) {
    const auto crystals = std::ranges::find(table.columns, name, &Column::name);
    if (crystals == table.columns.end()) continue;
    for (std::vector<int16_t>& values : values_) values.clear();
    for (const uint32_t detid : crystals->values<uint32_t>()) {
      const std::array<int, 5> coordinates = CoordinatesOf(detid);
      for (size_t i = 0; i < values_.size(); ++i) values_[i].push_back(static_cast<int16_t>(coordinates[i]));
    }
    for (size_t i = 0; i < values_.size(); ++i)
      columns.push_back({{kCoordinateNames[i], Type::kInt16, std::as_bytes(std::span(values_[i]))}});
    return;
  }
}

std::string FileLabel(const std::string& path) {
  return (path.find_first_of("=+-@") == 0 ? "./" : "") + Printable(path);
}

}  // namespace levee::client
