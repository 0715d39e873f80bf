#include "kernels/tpc/conditions/conditions.h"

#include <new>
#include <vector>

#include "common/text/csv.h"
#include "kernels/tpc/conditions/link_map.h"

namespace levee::tpc {
namespace {

constexpr float kMaxGain = 2;

// Without `conditions`, the file is only checked.
void ReadGains(std::string_view text, Conditions* conditions) {
  enum { kSector, kRow, kPad, kGain };
  std::vector<bool> given(size_t{kSectorRows} * kMaxPads);
  ReadCsv(kPadGainsFile, text, {{"sector"}, {"row"}, {"pad"}, {"gain"}}, [&](const CsvRow& line) {
    const auto sector = static_cast<int>(line.Integer(kSector, 0, kSectors - 1));
    const auto row = static_cast<int>(line.Integer(kRow, 0, kRows - 1));
    const auto pad = static_cast<int>(line.Integer(kPad, 0, PadsIn(row) - 1));
    const int index = SectorRow(sector, row) * kMaxPads + pad;
    if (given[index]) line.Fail(kPad, "an earlier line has this pad too");
    given[index] = true;
    const float gain = line.Float(kGain, 0, kMaxGain);
    if (conditions != nullptr) conditions->gains[SectorRow(sector, row)][pad] = gain;
  });
}

}  // namespace

CompiledConditions CompileConditions(const ConditionsFiles& files) {
  CompiledConditions compiled{std::vector<std::byte>(sizeof(Conditions))};
  Conditions& conditions = *new (compiled.bytes.data()) Conditions{};
  for (auto& row : conditions.gains) row.fill(1);
  if (const auto file = files.find(kLinkMapFile); file != files.end()) {
    conditions.link_map = ReadLinkMap(file->second);
    conditions.has_link_map = true;
  }
  if (const auto file = files.find(kPadGainsFile); file != files.end()) ReadGains(file->second, &conditions);
  return compiled;
}

void CheckConditionsFile(std::string_view name, std::string_view text) {
  if (name == kPadGainsFile) ReadGains(text, nullptr);
  if (name == kLinkMapFile) ReadLinkMap(text);
}

}  // namespace levee::tpc
