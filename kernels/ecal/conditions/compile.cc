#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include <fmt/core.h>
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/geometry.h"
#include "kernels/ecal/conditions/tables.h"

namespace levee::ecal {
namespace {

const std::string* Find(const ConditionsFiles& files, std::string_view name) {
  const auto file = files.find(name);
  return file == files.end() ? nullptr : &file->second;
}

void Connect(Wiring& wiring, uint32_t slot, uint32_t rank, uint32_t detid) {
  wiring.rank[slot] = rank;
  wiring.channels[rank] = {detid, Channel::AtSlot(slot).electronics_id()};
}

// Returns the rank of the first barrel crystal. `endcap_slots` is empty without the map.
uint32_t Wire(std::span<const uint32_t> endcap_slots, Wiring& wiring) {
  const uint32_t unmapped = endcap_slots.empty() ? kSlots - kBarrelCrystals : 0;
  const std::span<const uint32_t> detids = AllDetIds();
  wiring.rank.fill(kNoCrystal);
  uint32_t next_unmapped = 0;
  for (uint32_t slot = 0; slot < kSlots; ++slot) {
    const Channel channel = Channel::AtSlot(slot);
    if (IsBarrelDcc(channel.dcc)) {
      const uint32_t detid = BarrelDetId(channel);
      const auto index = std::lower_bound(detids.begin(), detids.end(), detid) - detids.begin();
      Connect(wiring, slot, unmapped + static_cast<uint32_t>(index), detid);
    } else if (unmapped > 0) {
      Connect(wiring, slot, next_unmapped++, 0);
    }
  }
  uint32_t rank = kBarrelCrystals;
  for (const uint32_t slot : endcap_slots) {
    Connect(wiring, slot, rank, detids[rank]);
    ++rank;
  }
  return unmapped;
}

// The record of no_conditions holds only numbers, so a notice tells the user which quantities to add.
void NoteMissingCalibrations(const std::string& of_barrel, const std::string& of_endcap, CompiledConditions& compiled) {
  const auto note = [&](const std::string& names, std::string_view parts) {
    if (names.empty()) return;
    compiled.notices.push_back(fmt::format(
        "The set's {} lacks {} for {}, so real data fails with no_conditions if a chosen column needs that. "
        "Add the run's values, or choose the built-in ones by copying the rows that "
        "`levee conditions template DIR` writes",
        kGlobalFile, names, parts));
  };
  if (of_barrel == of_endcap) return note(of_barrel, "EB and EE");
  note(of_barrel, "EB");
  note(of_endcap, "EE");
}

}  // namespace

CompiledConditions CompileConditions(const ConditionsFiles& files) {
  CompiledConditions compiled;
  const auto conditions = std::make_unique<Conditions>();

  const std::string* map = Find(files, kEndcapMapFile);
  const uint32_t first_barrel =
      Wire(map != nullptr ? ReadEndcapMap(*map) : std::vector<uint32_t>(), conditions->wiring);
  if (map == nullptr) {
    compiled.notices.push_back("The conditions have no " + std::string(kEndcapMapFile) +
                               ", so endcap channels have DetId 0 and no crystal's own constants; "
                               "tell them apart by electronics_id");
  }

  const std::string* global = Find(files, kGlobalFile);
  const auto [barrel, endcap] = global != nullptr ? ReadGlobalTable(*global) : DefaultSubdetectors();
  conditions->barrel = barrel.constants;
  conditions->endcap = endcap.constants;

  conditions->crystals.fill(endcap.crystal);
  const auto known =
      std::span(conditions->crystals).subspan(first_barrel, map != nullptr ? kCrystals : kBarrelCrystals);
  std::fill_n(known.begin(), kBarrelCrystals, barrel.crystal);
  if (const std::string* crystals = Find(files, kCrystalsFile)) {
    const std::optional<CrystalConstants> of_every_endcap_crystal = ReadCrystalTable(*crystals, known);
    if (of_every_endcap_crystal) std::fill_n(conditions->crystals.begin(), first_barrel, *of_every_endcap_crystal);
    const bool covers_endcap = map != nullptr || of_every_endcap_crystal;
    conditions->barrel.supplied |= Calibration::kCrystals;
    if (covers_endcap) conditions->endcap.supplied |= Calibration::kCrystals;
    NoteMissingCalibrations(MissingCalibrations(barrel), covers_endcap ? MissingCalibrations(endcap) : "", compiled);
  }

  const auto bytes = std::as_bytes(std::span(conditions.get(), 1));
  compiled.bytes.assign(bytes.begin(), bytes.end());
  return compiled;
}

ConditionsFiles WithBuiltInConditions(ConditionsFiles files) {
  const std::string* global = Find(files, kGlobalFile);
  const Subdetectors parts = global != nullptr ? ReadGlobalTable(*global) : DefaultSubdetectors();
  if (!MissingCalibrations(parts[0]).empty() || !MissingCalibrations(parts[1]).empty())
    files[std::string(kGlobalFile)] = WriteGlobalTable(parts);
  if (Find(files, kCrystalsFile) == nullptr) files[std::string(kCrystalsFile)] = WriteCrystalTable(parts);
  return files;
}

ConditionsFiles BuiltInConditions() { return WithBuiltInConditions({}); }

}  // namespace levee::ecal
