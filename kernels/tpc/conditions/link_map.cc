#include "kernels/tpc/conditions/link_map.h"

#include <fmt/core.h>
#include "common/invalid_input.h"

namespace levee::tpc {

void LinkMapBuilder::Add(int region, int link, int channel, const CsvRow& line, Columns columns) {
  const int first_row = RegionAt(region).first_row;
  const auto row = static_cast<int>(line.Integer(columns.row, first_row, first_row + RegionAt(region).rows - 1));
  const auto pad = static_cast<int>(line.Integer(columns.pad, 0, PadsIn(row) - 1));
  const int index = link * kChannels + channel;
  if (channels_[region][index]) line.Fail(columns.channel, "an earlier line has this channel too");
  if (pads_[row][pad]) line.Fail(columns.pad, "an earlier line has this pad too");
  channels_[region][index] = pads_[row][pad] = true;
  map_[region][index] = {static_cast<uint8_t>(row - first_row), static_cast<uint8_t>(pad)};
}

// Each region has as many channels as pads, so with every pad it has every channel.
const LinkMap& LinkMapBuilder::Finish(std::string_view source) const {
  for (int row = 0; row < kRows; ++row) {
    for (int pad = 0; pad < PadsIn(row); ++pad) {
      if (pads_[row][pad]) continue;
      throw InvalidInput(
          fmt::format("{} lacks row {}, pad {}; it needs all {} pads of a sector", source, row, pad, kPadsPerSector));
    }
  }
  return map_;
}

LinkMap ReadLinkMap(std::string_view text) {
  enum { kRegion, kLink, kChannel, kRow, kPad };
  LinkMapBuilder builder;
  ReadCsv(kLinkMapFile, text, {{"region"}, {"link"}, {"channel"}, {"row"}, {"pad"}}, [&](const CsvRow& line) {
    const auto region = static_cast<int>(line.Integer(kRegion, 0, kRegions - 1));
    const auto link = static_cast<int>(line.Integer(kLink, 0, RegionAt(region).links - 1));
    builder.Add(region, link, static_cast<int>(line.Integer(kChannel, 0, kChannels - 1)), line, {kChannel, kRow, kPad});
  });
  return builder.Finish(kLinkMapFile);
}

std::string WriteLinkMap(const LinkMap& map) {
  std::string text = "region,link,channel,row,pad\n";
  for (int region = 0; region < kRegions; ++region) {
    for (int index = 0; index < RegionAt(region).links * kChannels; ++index) {
      const WiredPad wired = map[region][index];
      const int row = RegionAt(region).first_row + wired.row;
      for (const int field : {region, index / kChannels, index % kChannels, row, int{wired.pad}}) {
        text.append(std::to_string(field)).append(",");
      }
      text.back() = '\n';
    }
  }
  return text;
}

}  // namespace levee::tpc
