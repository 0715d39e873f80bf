#include "tests/mutation/ecal_samples.h"

#include <algorithm>
#include <cmath>

#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/geometry.h"

namespace levee::testing {
namespace {

std::string InventEndcapMap() {
  std::string csv = "dcc,tower,strip,xtal,ix,iy,iz\n";
  uint32_t slot = 0;
  for (const uint32_t detid : ecal::AllDetIds().last(ecal::kEndcapCrystals)) {
    const ecal::EndcapPosition position(detid);
    ecal::Channel channel{};
    do {
      channel = ecal::Channel::AtSlot(slot++);
    } while (slot % 60 == 0 || !ecal::TowerExists(channel.dcc, channel.tower) || (position.iz > 0 && channel.dcc < 46));
    for (const uint32_t field : {channel.dcc, channel.tower, channel.strip, channel.xtal, position.ix, position.iy}) {
      csv.append(std::to_string(field)).append(",");
    }
    csv.append(std::to_string(position.iz)).append("\n");
  }
  return csv;
}

template <class T>
bool AllFinite(const std::vector<T>& values) {
  return std::all_of(values.begin(), values.end(), [](T value) { return std::isfinite(value); });
}

}  // namespace

const std::string& InventedEndcapMap() {
  static const std::string kMap = InventEndcapMap();
  return kMap;
}

ConditionsFiles InventedConditions() { return {{std::string(ecal::kEndcapMapFile), InventedEndcapMap()}}; }

ecal::SimulatorOptions SmallEvents() { return {.occupancy = 4, .dccs = {30, 8}, .spectrum = ecal::Spectrum::kFlat}; }

std::string NonFiniteColumn(const Schema& schema, const EventResult& result) {
  for (const TableSchema& table : schema.tables) {
    for (const ColumnSchema& column : table.columns) {
      if (column.type != DataType::kF32 && column.type != DataType::kF64) continue;
      std::string name = std::string(table.name).append(".").append(column.name);
      if (!result.columns.contains(name)) continue;
      const bool single = column.type == DataType::kF32;
      if (single ? !AllFinite(result.Column<float>(name)) : !AllFinite(result.Column<double>(name))) return name;
    }
  }
  return "";
}

}  // namespace levee::testing
