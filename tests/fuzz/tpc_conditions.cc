// The first byte chooses one of the TPC's conditions files, and the rest is its text.
#include <fmt/core.h>

#include <cmath>

#include "kernels/tpc/conditions/conditions.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {
namespace {

// A map needs every sector, so the lines of the input stand for each of them, and lack the first column.
std::string ForEverySector(std::string_view lines) {
  std::string text = "sector,row,y_over_x,drift,dx,dy,dz\n";
  for (size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string_view::npos; start = end + 1) {
    for (int sector = 0; sector < tpc::kSectors; ++sector)
      text += fmt::format("{},{}\n", sector, lines.substr(start, end - start));
  }
  return text;
}

}  // namespace

void RunInput(std::string_view input) {
  if (input.empty()) return;
  const std::string_view text = input.substr(1);
  if (input[0] == 'g') {
    const std::string written = tpc::WriteGlobalTable(tpc::ReadGlobalTable(text).constants);
    Require(tpc::WriteGlobalTable(tpc::ReadGlobalTable(written).constants) == written, "accepted constants read back");
  } else if (input[0] == 'f') {
    Require(tpc::ReadFieldShape(text).At({120, -30, 77}).z > 0.5F, "the field is near the nominal one");
  } else if (input[0] == 'l' || input[0] == 'p') {
    tpc::CheckConditionsFile(input[0] == 'l' ? tpc::kLinkMapFile : tpc::kPadGainsFile, text);
  } else {
    const tpc::Corrections map = tpc::ReadCorrections(ForEverySector(text));
    for (const float drift : {-INFINITY, 0.0F, 123.0F, NAN}) {
      const tpc::Position shift = map.view().ShiftAt({tpc::kSectors - 1, map.rows.back().place, 0.1F, drift});
      Require(std::hypot(shift.x, shift.y, shift.z) < 52, "a correction lies between its nodes");
    }
  }
}

std::vector<std::string> Seeds() {
  std::string map = "m";
  for (int node = 0; node < 12; ++node)
    map += fmt::format("{},{},{},1,-2,0.5\n", node / 6 * 151, node / 3 % 2 * 0.25, node % 3 * 125);
  return {"g" + tpc::WriteGlobalTable({}), "f" + tpc::WriteFieldShape({}), map,
          "lregion,link,channel,row,pad\n0,0,0,0,0\n9,19,79,151,3\n", "psector,row,pad,gain\n35,151,3,1.5\n0,0,0,0\n"};
}

}  // namespace levee::fuzz
