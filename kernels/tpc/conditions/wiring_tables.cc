#include "kernels/tpc/conditions/wiring_tables.h"

#include "common/text/word_table.h"
#include "kernels/tpc/conditions/link_map.h"

namespace levee::tpc {
namespace {

// A front-end card serves two regions with a link each, and cards are numbered through the sector.
int FirstCardOf(int region) {
  int card = 0;
  for (int lower = 0; lower + 1 < region; lower += 2) card += RegionAt(lower).links;
  return card;
}

// A card's 160 channels are ten half chips of 16. A link sends two channels of each of its five in turn, and the
// second link starts with its second.
int ChannelInLink(int of_card) {
  const int half_chip = of_card / 16;
  const int turn = half_chip < 5 ? half_chip : (half_chip - 1) % 5;
  return of_card % 16 / 2 * 10 + turn * 2 + of_card % 2;
}

}  // namespace

std::string ImportLinkMap(const ConditionsFiles& tables) {
  enum { kRow, kPad, kRegion, kCard, kChannel };
  const WordTableLayout layout{.cells = 14, .places = {1, 2, 8, 9, 11}};
  LinkMapBuilder builder;
  for (const auto& [file, text] : tables) {
    ReadWordTable(
        file, text, {{"row"}, {"pad"}, {"region"}, {"FEC"}, {"FEC channel"}}, layout, [&](const CsvRow& line) {
          const auto region = static_cast<int>(line.Integer(kRegion, 0, kRegions - 1));
          const int first_card = FirstCardOf(region);
          const auto card = static_cast<int>(line.Integer(kCard, first_card, first_card + RegionAt(region).links - 1));
          const int first_channel = region % 2 * kChannels;
          const auto channel = static_cast<int>(line.Integer(kChannel, first_channel, first_channel + kChannels - 1));
          builder.Add(region, card - first_card, ChannelInLink(channel), line, {kChannel, kRow, kPad});
        });
  }
  return WriteLinkMap(builder.Finish("the set of wiring tables"));
}

}  // namespace levee::tpc
