#include "kernels/tpc/conditions/conditions.h"

#include <algorithm>
#include <cstddef>
#include <new>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>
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

const std::string* FindFile(const ConditionsFiles& files, std::string_view name) {
  const auto file = files.find(name);
  return file == files.end() ? nullptr : &file->second;
}

}  // namespace

const Conditions* HostConditionsOf(const Task& task) {
  if (task.host_conditions.size() < sizeof(Conditions)) return nullptr;
  return reinterpret_cast<const Conditions*>(task.host_conditions.data());
}

CorrectionMap CorrectionMapOf(const Task& task) {
  const Conditions* conditions = HostConditionsOf(task);
  if (conditions == nullptr) return {};
  return {conditions->map_grid,
          task.conditions.Sub(offsetof(Conditions, map_rows), sizeof(Conditions::map_rows)).As<const MapRow>(),
          task.conditions.Sub(sizeof(Conditions)).As<const MapNode>()};
}

CompiledConditions CompileConditions(const ConditionsFiles& files) {
  const std::string* map_text = FindFile(files, kCorrectionsFile);
  const Corrections map = map_text != nullptr ? ReadCorrections(*map_text) : Corrections();
  const std::span<const std::byte> nodes = std::as_bytes(std::span(map.nodes));
  CompiledConditions compiled{std::vector<std::byte>(sizeof(Conditions) + nodes.size())};
  std::ranges::copy(nodes, compiled.bytes.data() + sizeof(Conditions));
  Conditions& conditions = *new (compiled.bytes.data()) Conditions{};
  conditions.map_grid = map.grid;
  conditions.map_rows = map.rows;

  std::vector<std::string>& built_in = compiled.built_in.emplace();
  for (const std::string_view name : {kCorrectionsFile, kFieldFile, kGlobalFile, kPadGainsFile}) {
    if (!files.contains(name)) built_in.emplace_back(name);
  }
  for (auto& row : conditions.gains) row.fill(1);
  if (const std::string* text = FindFile(files, kLinkMapFile)) {
    conditions.link_map = ReadLinkMap(*text);
    conditions.has_link_map = true;
  }
  if (const std::string* text = FindFile(files, kPadGainsFile)) ReadGains(*text, &conditions);
  if (const std::string* text = FindFile(files, kFieldFile)) conditions.field = ReadFieldShape(*text);
  if (const std::string* text = FindFile(files, kGlobalFile)) {
    const GlobalTable table = ReadGlobalTable(*text);
    conditions.constants = table.constants;
    if (!table.built_in.empty())
      built_in.push_back(fmt::format("{} ({})", kGlobalFile, fmt::join(table.built_in, ", ")));
  }
  return compiled;
}

void CheckConditionsFile(std::string_view name, std::string_view text) {
  if (name == kPadGainsFile) ReadGains(text, nullptr);
  if (name == kLinkMapFile) ReadLinkMap(text);
  if (name == kGlobalFile) ReadGlobalTable(text);
  if (name == kFieldFile) ReadFieldShape(text);
  if (name == kCorrectionsFile) ReadCorrections(text);
}

ConditionsFiles BuiltInConditions() {
  return {{std::string(kPadGainsFile), "# A pad that is not listed has gain 1.\nsector,row,pad,gain\n"},
          {std::string(kGlobalFile), WriteGlobalTable({})},
          {std::string(kFieldFile), WriteFieldShape({})}};
}

}  // namespace levee::tpc
