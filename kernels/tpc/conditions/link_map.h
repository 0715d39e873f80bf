// Reads, checks and writes the map from links and channels to pads.
#pragma once

#include <bitset>
#include <string>
#include <string_view>

#include "common/text/csv.h"
#include "kernels/tpc/conditions/conditions.h"

namespace levee::tpc {

// Takes each channel and each pad once. Its calls throw InvalidInput.
class LinkMapBuilder {
 public:
  struct Columns {
    size_t channel, row, pad;
  };

  // The channel exists. Its row and pad are read from `line`.
  void Add(int region, int link, int channel, const CsvRow& line, Columns columns);
  const LinkMap& Finish(std::string_view source) const;

 private:
  LinkMap map_{};
  std::array<std::bitset<size_t{kMaxLinks} * kChannels>, kRegions> channels_;
  std::array<std::bitset<kMaxPads>, kRows> pads_;
};

// These read and write the text of kLinkMapFile. Reading throws InvalidInput, with line and column.
LinkMap ReadLinkMap(std::string_view text);
std::string WriteLinkMap(const LinkMap& map);

}  // namespace levee::tpc
