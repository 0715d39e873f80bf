#include <algorithm>
#include <memory>
#include <span>
#include <vector>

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
    conditions->calibrated = map != nullptr || of_every_endcap_crystal ? Calibrated::kEverything : Calibrated::kBarrel;
    if (global == nullptr) {
      compiled.notices.push_back("The conditions have no " + std::string(kGlobalFile) +
                                 ", so energies rest on the built-in adc_to_gev");
    }
  }

  const auto bytes = std::as_bytes(std::span(conditions.get(), 1));
  compiled.bytes.assign(bytes.begin(), bytes.end());
  return compiled;
}

ConditionsFiles BuiltInConditions() {
  const Subdetectors defaults = DefaultSubdetectors();
  return {{std::string(kGlobalFile), WriteGlobalTable(defaults)},
          {std::string(kCrystalsFile), WriteCrystalTable(defaults)}};
}

}  // namespace levee::ecal
