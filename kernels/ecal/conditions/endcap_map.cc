#include <algorithm>

#include <fmt/core.h>
#include "common/text/csv.h"
#include "common/text/word_table.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/geometry.h"
#include "kernels/ecal/conditions/tables.h"

namespace levee::ecal {
namespace {

enum MapColumn : uint8_t { kDcc, kTower, kStrip, kXtal, kIx, kIy, kIz };

std::vector<CsvColumn> Columns() { return {{"dcc"}, {"tower"}, {"strip"}, {"xtal"}, {"ix"}, {"iy"}, {"iz"}}; }

// Checks that rows pair every endcap crystal with a channel of its own.
class MapBuilder {
 public:
  void Add(const CsvRow& row) {
    const auto field = [&row](MapColumn column, uint32_t most) {
      return static_cast<uint32_t>(row.Integer(column, 1, most));
    };
    const Channel channel{field(kDcc, kDccs), field(kTower, kTowers), field(kStrip, kStrips), field(kXtal, kStrips)};
    if (IsBarrelDcc(channel.dcc)) row.Reject(kDcc, "is a barrel DCC; the endcap's are 1 to 9 and 46 to 54");
    if (!TowerExists(channel.dcc, channel.tower)) {
      row.Reject(kTower, fmt::format("is not a tower of DCC {}", channel.dcc));
    }
    const bool plus = channel.dcc > kDccs / 2;
    if (row.Integer(kIz, -1, 1) != (plus ? 1 : -1)) {
      row.Reject(kIz, fmt::format("is not the side of DCC {}, which is {}", channel.dcc, plus ? "1" : "-1"));
    }
    const uint32_t ix = field(kIx, 100);
    const auto index = CrystalIndex(EndcapDetId(plus, ix, field(kIy, 100)));
    if (!index) row.Reject(kIy, fmt::format("is outside the endcap at ix {}", ix));

    uint32_t& slot = slots_[*index - kBarrelCrystals];
    if (slot != kNoCrystal) {
      row.Fail(kIx, "crystal " + CrystalName(*index) + " is repeated; it is also in line " + LineOf(slot));
    }
    slot = channel.slot();
    if (line_of_slot_[slot] != 0) row.Fail(kXtal, "this channel is repeated; it is also in line " + LineOf(slot));
    line_of_slot_[slot] = row.line();
  }

  std::vector<uint32_t> Finish(std::string_view file, uint64_t lines) const {
    if (const auto missing = std::count(slots_.begin(), slots_.end(), kNoCrystal); missing > 0) {
      const auto first = static_cast<uint32_t>(std::find(slots_.begin(), slots_.end(), kNoCrystal) - slots_.begin());
      FailAt(file, lines, "ix",
             fmt::format("the file ends, and crystal {} is missing ({} of {} have no row)",
                         CrystalName(kBarrelCrystals + first), missing, kEndcapCrystals));
    }
    return slots_;
  }

 private:
  std::string LineOf(uint32_t slot) const { return std::to_string(line_of_slot_[slot]); }

  std::vector<uint32_t> slots_ = std::vector<uint32_t>(kEndcapCrystals, kNoCrystal);
  std::vector<uint64_t> line_of_slot_ = std::vector<uint64_t>(kSlots);
};

}  // namespace

std::vector<uint32_t> ReadEndcapMap(std::string_view text) {
  MapBuilder map;
  const uint64_t lines = ReadCsv(kEndcapMapFile, text, Columns(), [&map](const CsvRow& row) { map.Add(row); });
  return map.Finish(kEndcapMapFile, lines);
}

std::string ImportEndcapMap(std::string_view text, std::string_view file) {
  // The fourth column counts within the supercrystal, and the last four are the trigger's wiring.
  const WordTableLayout layout{.cells = 12, .places = {4, 5, 6, 7, 0, 1, 2}};
  MapBuilder map;
  const uint64_t lines = ReadWordTable(file, text, Columns(), layout, [&map](const CsvRow& row) { map.Add(row); });

  std::string csv = "dcc,tower,strip,xtal,ix,iy,iz\n";
  uint32_t index = kBarrelCrystals;
  for (const uint32_t slot : map.Finish(file, lines)) {
    const Channel channel = Channel::AtSlot(slot);
    const EndcapPosition position(AllDetIds()[index++]);
    for (const uint32_t field : {channel.dcc, channel.tower, channel.strip, channel.xtal, position.ix, position.iy}) {
      csv.append(std::to_string(field)).append(",");
    }
    csv.append(std::to_string(position.iz)).append("\n");
  }
  return csv;
}

}  // namespace levee::ecal
