#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include <fmt/core.h>
#include "kernels/ecal/conditions/crystal_table.h"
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

// Constants that are the same for all endcap crystals need no map to be applied. No others can be.
CrystalTable ReadCrystals(const ConditionsFiles& files, const Subdetectors& parts) {
  CrystalTable table = ReadCrystalFiles(files, parts);
  const std::span endcap = std::span(table.crystals).subspan(kBarrelCrystals);
  if (!files.contains(kEndcapMapFile) && std::ranges::count(endcap, endcap.front()) != kEndcapCrystals) {
    std::ranges::fill(endcap, parts[1].crystal);
    std::ranges::fill(std::span(table.given).subspan(kBarrelCrystals), 0);
  }
  return table;
}

// Counts the crystals of the barrel and of the endcap for which no file gives the whole record.
std::array<size_t, 2> CountLacking(const CrystalTable& table, const CrystalRecord& record) {
  const auto lacks = [mask = record.mask()](uint32_t given) { return (given & mask) != mask; };
  const std::span given(table.given);
  return {static_cast<size_t>(std::ranges::count_if(given.first(kBarrelCrystals), lacks)),
          static_cast<size_t>(std::ranges::count_if(given.subspan(kBarrelCrystals), lacks))};
}

void AddToList(std::string& list, std::string_view item) { list.append(list.empty() ? "" : ", ").append(item); }

// Calls note(text, parts) once if both subdetectors have the same text, and else for each. Empty texts are passed over.
template <class Note>
void ForSubdetectors(const std::array<std::string, 2>& texts, Note note) {
  if (!texts[0].empty()) note(texts[0], texts[0] == texts[1] ? "EB and EE" : "EB");
  if (!texts[1].empty() && texts[0] != texts[1]) note(texts[1], "EE");
}

std::vector<std::string> BuiltInCrystalRecords(const CrystalTable& table, const Subdetectors& parts) {
  std::vector<std::string> records;
  for (const CrystalRecord& record : kCrystalRecords) {
    const std::array<size_t, 2> lacking = CountLacking(table, record);
    size_t built_in = 0;
    for (size_t part = 0; part < parts.size(); ++part)
      built_in += record.file == kPulseShapes.file && parts[part].pulse_is_given ? 0 : lacking[part];
    if (built_in == kCrystals) {
      records.emplace_back(record.file);
    } else if (built_in > 0) {
      records.push_back(fmt::format("{} (for {} of {} crystals)", record.file, built_in, kCrystals));
    }
  }
  return records;
}

// The record of no_conditions holds only numbers, so notices tell the user what to add.
void NoteWhatIsLacking(const ConditionsFiles& files, const CrystalTable& table, Subdetectors& parts,
                       CompiledConditions& compiled) {
  std::array<std::string, 2> records, quantities, needed_quantities;
  for (size_t part = 0; part < parts.size(); ++part) {
    for (const CrystalRecord& record : {kPedestals, kIntercalibration}) {
      const size_t lacking = CountLacking(table, record)[part];
      if (lacking > 0) AddToList(records[part], fmt::format("{} for {} of its crystals", record.file, lacking));
    }
    quantities[part] = MissingCalibrations(parts[part]);
    if (!records[part].empty()) continue;
    parts[part].constants.supplied |= Calibration::kCrystals;
    needed_quantities[part] = quantities[part];
  }
  if (!files.contains(kEndcapMapFile)) records[1].clear();  // The notice about the map covers this.
  if (files.contains(kPedestals.file) || files.contains(kIntercalibration.file)) {
    ForSubdetectors(records, [&](const std::string& names, std::string_view where) {
      compiled.notices.push_back(
          fmt::format("The set lacks {} in {}, so real data fails there with no_conditions", names, where));
    });
  }
  ForSubdetectors(needed_quantities, [&](const std::string& names, std::string_view where) {
    compiled.notices.push_back(fmt::format(
        "The set's {} lacks {} for {}, so real data fails with no_conditions if a chosen column needs that. "
        "Add the run's values, or choose the built-in ones by copying the rows that "
        "`levee conditions template DIR` writes",
        kGlobalFile, names, where));
  });

  std::vector<std::string>& built_in = compiled.built_in.emplace(BuiltInCrystalRecords(table, parts));
  if (!files.contains(kGlobalFile)) {
    built_in.emplace_back(kGlobalFile);
    return;
  }
  ForSubdetectors(quantities, [&](const std::string& names, std::string_view where) {
    built_in.push_back(fmt::format("{} ({} for {})", kGlobalFile, names, where));
  });
}

// Returns a covariance for each crystal in order of DetId, or none if the set gives no crystal its own.
std::vector<PulseCovariance<float>> ReadCrystalCovariances(const ConditionsFiles& files, Subdetectors& parts) {
  const std::string* text = Find(files, kCovariancesFile);
  const std::vector<CrystalCovariance> given =
      text != nullptr ? ReadCovariances(*text) : std::vector<CrystalCovariance>();
  if (given.empty()) return {};
  std::vector covariances(kCrystals, parts[1].constants.pulse_covariance);
  std::fill_n(covariances.begin(), kBarrelCrystals, parts[0].constants.pulse_covariance);
  std::array<uint32_t, 2> lacking{kBarrelCrystals, kEndcapCrystals};
  for (const auto& [crystal, covariance] : given) {
    if (crystal >= RequiredCrystals(files.contains(kEndcapMapFile))) continue;
    covariances[crystal] = covariance;
    --lacking[crystal < kBarrelCrystals ? 0 : 1];
  }
  for (size_t part = 0; part < parts.size(); ++part)
    parts[part].constants.supplied |= lacking[part] == 0 ? uint32_t{Calibration::kPulseCovariance} : 0;
  return covariances;
}

// Puts what is in order of DetId into the order of ranks. Channels that have no known crystal are the endcap's.
template <class T>
void PlaceByRank(const std::vector<T>& by_detid, const T& of_endcap, uint32_t first_barrel, std::span<T> by_rank) {
  std::ranges::fill(by_rank, first_barrel > 0 ? by_detid.back() : of_endcap);
  std::copy_n(by_detid.begin(), RequiredCrystals(first_barrel == 0), by_rank.subspan(first_barrel).begin());
}

}  // namespace

std::vector<std::string_view> ReconstructionFiles() {
  std::vector<std::string_view> names{kEndcapMapFile, kGlobalFile, kCrystalsFile};
  for (const CrystalRecord& record : kCrystalRecords) names.push_back(record.file);
  names.insert(names.end(), {kCovariancesFile, kOverridesFile});
  return names;
}

CompiledConditions CompileConditions(const ConditionsFiles& files) {
  const std::string* map = Find(files, kEndcapMapFile);
  const std::vector<uint32_t> endcap_slots = map != nullptr ? ReadEndcapMap(*map) : std::vector<uint32_t>();
  const std::string* global = Find(files, kGlobalFile);
  Subdetectors parts = global != nullptr ? ReadGlobalTable(*global) : DefaultSubdetectors();
  for (Subdetector& part : parts) part.constants.pulse_covariance = LowerTriangleOf(part.pulse_covariance);
  const CrystalTable table = ReadCrystals(files, parts);
  const std::vector<PulseCovariance<float>> covariances = ReadCrystalCovariances(files, parts);

  const size_t ranks = covariances.empty() ? 0 : map != nullptr ? kCrystals : kSlots;
  CompiledConditions compiled{std::vector<std::byte>(sizeof(Conditions) + ranks * sizeof(PulseCovariance<float>))};
  if (map == nullptr) {
    compiled.notices.push_back("The conditions have no " + std::string(kEndcapMapFile) +
                               ", so endcap channels have DetId 0 and no crystal's own constants; "
                               "tell them apart by electronics_id");
  }
  NoteWhatIsLacking(files, table, parts, compiled);

  auto& conditions = *reinterpret_cast<Conditions*>(compiled.bytes.data());
  const uint32_t first_barrel = Wire(endcap_slots, conditions.wiring);
  conditions.barrel = parts[0].constants;
  conditions.endcap = parts[1].constants;
  PlaceByRank<CrystalConstants>(table.crystals, parts[1].crystal, first_barrel, conditions.crystals);
  conditions.has_crystal_covariances = ranks > 0;
  if (ranks > 0) {
    PlaceByRank(covariances, conditions.endcap.pulse_covariance, first_barrel,
                std::span(reinterpret_cast<PulseCovariance<float>*>(&conditions + 1), ranks));
  }
  return compiled;
}

void CheckConditionsFile(std::string_view name, std::string_view text, std::span<const std::string> others) {
  CrystalTable none;
  const auto* record = std::ranges::find(kCrystalRecords, name, &CrystalRecord::file);
  if (record != kCrystalRecords.end()) {
    ReadRecord(*record, text, none);
  } else if (name == kCrystalsFile) {
    ReadAllColumns(text, RequiredCrystals(std::ranges::count(others, kEndcapMapFile) > 0), none);
  } else if (name == kOverridesFile) {
    ReadOverrides(text, none);
  } else if (name == kGlobalFile) {
    ReadGlobalTable(text);
  } else {
    CompileConditions({{std::string(name), std::string(text)}});
  }
}

ConditionsFiles WithBuiltInConditions(ConditionsFiles files) {
  const std::string* global = Find(files, kGlobalFile);
  const Subdetectors parts = global != nullptr ? ReadGlobalTable(*global) : DefaultSubdetectors();
  if (!MissingCalibrations(parts[0]).empty() || !MissingCalibrations(parts[1]).empty())
    files[std::string(kGlobalFile)] = WriteGlobalTable(parts);
  const bool has_records = files.contains(kPedestals.file) && files.contains(kIntercalibration.file);
  if (!files.contains(kCrystalsFile) && !has_records) files[std::string(kCrystalsFile)] = WriteCrystalTable(parts);
  return files;
}

ConditionsFiles BuiltInConditions() { return WithBuiltInConditions({}); }

}  // namespace levee::ecal
