#include "kernels/tpc/conditions.h"

#include <new>
#include <vector>

#include "kernels/guard/invalid_input.h"
#include "kernels/text/csv.h"

namespace levee::tpc {
namespace {

constexpr float kMaxGain = 2;

// Remembers the line that gave each item, to refuse a second one.
class FirstLines {
 public:
  explicit FirstLines(size_t items) : lines_(items) {}

  bool Has(size_t item) const { return lines_.at(item) != 0; }
  void Claim(size_t item, const CsvRow& row, size_t column, const std::string& what) {
    if (Has(item)) row.Fail(column, "this " + what + " was given in line " + std::to_string(lines_[item]) + " already");
    lines_[item] = row.line();
  }

 private:
  std::vector<uint64_t> lines_;
};

int Below(const CsvRow& row, size_t column, int limit) { return static_cast<int>(row.Integer(column, 0, limit - 1)); }

void ReadGains(std::string_view text, Conditions& conditions) {
  enum { kSector, kRow, kPad, kGain };
  FirstLines pads(size_t{kSectorRows} * kMaxPads);
  ReadCsv(kPadGainsFile, text, {{"sector"}, {"row"}, {"pad"}, {"gain"}}, [&](const CsvRow& line) {
    const int sector = Below(line, kSector, kSectors);
    const int row = Below(line, kRow, kRows);
    const int pad = Below(line, kPad, PadsIn(row));
    pads.Claim(SectorRow(sector, row) * kMaxPads + pad, line, kPad, "pad");
    conditions.gains[SectorRow(sector, row)][pad] = line.Float(kGain, 0, kMaxGain);
  });
}

}  // namespace

LinkMap ReadLinkMap(std::string_view text) {
  enum { kRegion, kLink, kChannel, kRow, kPad };
  LinkMap map{};
  const size_t per_region = map[0].size();
  FirstLines channels(kRegions * per_region);
  FirstLines pads(size_t{kRows} * kMaxPads);
  ReadCsv(kLinkMapFile, text, {{"region"}, {"link"}, {"channel"}, {"row"}, {"pad"}}, [&](const CsvRow& line) {
    const int number = Below(line, kRegion, kRegions);
    const Region& region = RegionAt(number);
    const int link = Below(line, kLink, region.links);
    const int channel = link * kChannels + Below(line, kChannel, kChannels);
    const auto row = static_cast<int>(line.Integer(kRow, region.first_row, region.first_row + region.rows - 1));
    const int pad = Below(line, kPad, PadsIn(row));
    channels.Claim(number * per_region + channel, line, kChannel, "channel");
    pads.Claim(row * kMaxPads + pad, line, kPad, "pad");
    map[number][channel] = {static_cast<uint8_t>(row - region.first_row), static_cast<uint8_t>(pad)};
  });
  for (int region = 0; region < kRegions; ++region) {
    for (int channel = 0; channel < RegionAt(region).links * kChannels; ++channel) {
      if (channels.Has(region * per_region + channel)) continue;
      throw InvalidInput(std::string(kLinkMapFile) + " lacks region " + std::to_string(region) + ", link " +
                         std::to_string(channel / kChannels) + ", channel " + std::to_string(channel % kChannels) +
                         "; it needs all " + std::to_string(kPadsPerSector) + " channels of a sector");
    }
  }
  return map;
}

CompiledConditions CompileConditions(const ConditionsFiles& files) {
  CompiledConditions compiled{std::vector<std::byte>(sizeof(Conditions))};
  Conditions& conditions = *new (compiled.bytes.data()) Conditions{};
  for (auto& row : conditions.gains) row.fill(1);
  if (const auto file = files.find(kLinkMapFile); file != files.end()) {
    conditions.link_map = ReadLinkMap(file->second);
    conditions.has_link_map = true;
  }
  if (const auto file = files.find(kPadGainsFile); file != files.end()) ReadGains(file->second, conditions);
  return compiled;
}

}  // namespace levee::tpc
