#include "client/simulate/ecal_damage.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>
#include "client/simulate/damage_names.h"
#include "kernels/ecal/errors.h"

namespace levee::ecal {
namespace {

constexpr std::array kKinds{EcalError::kFrdCrc32c,      EcalError::kPayloadSize,   EcalError::kFragmentLength,
                            EcalError::kFragmentMarker, EcalError::kDuplicateFed,  EcalError::kCrc16,
                            EcalError::kFragmentStub,   EcalError::kEmptyFragment, EcalError::kFragmentTooShort,
                            EcalError::kLengthMismatch, EcalError::kTccOverrun,    EcalError::kTccHeader,
                            EcalError::kTccSync,        EcalError::kSrpOverrun,    EcalError::kSrpHeader,
                            EcalError::kSrpSync,        EcalError::kTriggerType,   EcalError::kChannelStatus,
                            EcalError::kUnexpectedEnd,  EcalError::kTowerId,       EcalError::kTowerSync,
                            EcalError::kTowerSamples,   EcalError::kTowerOverrun,  EcalError::kTowerLength,
                            EcalError::kCrystalRange,   EcalError::kCrystalOrder,  EcalError::kCrystalId,
                            EcalError::kGainZero,       EcalError::kGainSwitch,    EcalError::kMemLength,
                            EcalError::kMemSync,        EcalError::kMemSamples,    EcalError::kMemId,
                            EcalError::kMemChannelId,   EcalError::kMemGain,       EcalError::kBlockTakesTrailer,
                            EcalError::kBlockLength,    EcalError::kLeftoverWords, EcalError::kLinkError};

constexpr uint64_t kL1aBit = uint64_t{1} << 32;  // A block's header has the lowest bit of its L1A number here.

bool IsMem(ErrorKind kind) { return kind >= EcalError::kMemLength && kind <= EcalError::kMemGain; }

// Gives the fragment a block that can take the fault, and returns its index.
size_t Prepare(ErrorKind kind, FragmentSpec& spec, Random& random) {
  if (IsMem(kind)) {
    std::erase_if(spec.towers, [](const TowerSpec& tower) { return tower.channel > kTowers; });
    spec.trigger_type = 2;
    for (const uint32_t channel : {kTowers + 1, kTowers + 2}) spec.towers.push_back(TowerSpec{channel}.Fill());
    return spec.towers.size() - 1 - random.Below(2);
  }
  if (spec.towers.empty()) spec.towers.emplace_back();
  if (kind == EcalError::kCrystalRange || kind == EcalError::kCrystalOrder || kind == EcalError::kBlockLength)
    spec.readout = Readout::kSelective;
  if (kind == EcalError::kCrystalId) {
    spec.readout = Readout::kDense;
    for (TowerSpec& tower : spec.towers) tower.Fill();
  }
  const size_t block = random.Below(spec.towers.size());
  if (spec.towers[block].records.size() < 2) spec.towers[block].Fill();
  return block;
}

void DamageContent(ErrorKind kind, FragmentSpec& spec, size_t block, Random& random) {
  TowerSpec& tower = spec.towers[block];
  const size_t place = 1 + random.Below(tower.records.size() - 1);
  RecordSpec& record = tower.records[place];
  switch (kind) {
    case EcalError::kTriggerType: spec.trigger_type = 3; break;
    case EcalError::kCrystalRange: record.strip = 6; break;
    case EcalError::kCrystalOrder: record = tower.records[place - 1]; break;
    case EcalError::kCrystalId:
    case EcalError::kMemChannelId: record.xtal = record.xtal % kStrips + 1; break;
    case EcalError::kGainZero: record.samples[1] &= 0x0FFF; break;
    case EcalError::kGainSwitch:
      record.samples = kQuietSamples;
      record.samples[5] += 0x1000;
      break;
    case EcalError::kMemGain: record.samples[5] |= 0x2001; break;  // Even strips are sent in reverse bit order.
    case EcalError::kChannelStatus:
      spec.statuses[tower.channel] = 2;
      spec.towers.erase(spec.towers.begin() + static_cast<ptrdiff_t>(block));
      break;
    default: break;
  }
}

void DamageBlocks(ErrorKind kind, BuiltFragment& built, size_t header) {
  FragmentWords& words = built.words;
  switch (kind) {
    case EcalError::kFragmentStub: words.resize(3); break;
    case EcalError::kEmptyFragment: words.resize(4); break;
    case EcalError::kFragmentTooShort: words.resize(7); break;
    case EcalError::kTccOverrun: words.resize(built.tcc + 4); break;
    case EcalError::kTccHeader: SetBits(words[built.tcc], 0, 7, 0); break;
    case EcalError::kTccSync: words[built.tcc] ^= kL1aBit; break;
    case EcalError::kSrpOverrun: words.resize(built.srp + 3); break;
    case EcalError::kSrpHeader: SetBits(words[built.srp], 48, 54, kTowers - 1); break;
    case EcalError::kSrpSync: words[built.srp] ^= kL1aBit; break;
    case EcalError::kUnexpectedEnd: words.resize(built.towers.front()); break;
    case EcalError::kTowerId:
    case EcalError::kMemId: SetBits(words[header], 0, 6, 0); break;
    case EcalError::kTowerSync:
    case EcalError::kMemSync: words[header] ^= kL1aBit; break;
    case EcalError::kTowerSamples:
    case EcalError::kMemSamples: SetBits(words[header], 8, 14, kSamples - 1); break;
    case EcalError::kTowerOverrun: words.resize(header + 3); break;
    case EcalError::kTowerLength:
    case EcalError::kMemLength: SetBits(words[header], 48, 56, 2); break;
    case EcalError::kBlockLength:
      words[header] -= uint64_t{1} << 48;
      words.erase(words.begin() + static_cast<ptrdiff_t>(header + 1 + (words[header] >> 48 & 0x1FF)) - 1);
      break;
    case EcalError::kBlockTakesTrailer: words.pop_back(); break;
    case EcalError::kLeftoverWords: words.insert(words.end() - 1, 2, 0); break;
    default: break;
  }
}

// Applies the damage that SealFragment would undo.
void DamageSeal(ErrorKind kind, FragmentWords& words) {
  switch (kind) {
    case EcalError::kLengthMismatch: ++words[1]; break;
    case EcalError::kFragmentLength: SetBits(words.back(), 32, 55, 0); break;
    case EcalError::kFragmentMarker: SetBits(words.front(), 60, 63, 0); break;
    default: break;
  }
  SetCrc16(words);
  if (kind == EcalError::kCrc16) words.back() ^= uint64_t{1} << 16;
  if (kind == EcalError::kLinkError) words.back() |= uint64_t{1} << 15;  // The bit reports a CRC error on the link.
}

FragmentWords BuildDamagedFragment(FragmentSpec spec, ErrorKind kind, Random& random) {
  const size_t block = Prepare(kind, spec, random);
  DamageContent(kind, spec, block, random);
  BuiltFragment built = BuildFragment(spec);
  if (block < built.towers.size()) DamageBlocks(kind, built, built.towers[block]);
  SealFragment(built.words);
  DamageSeal(kind, built.words);
  return std::move(built.words);
}

std::vector<FragmentWords> BuildFragments(std::span<const FragmentSpec> specs) {
  std::vector<FragmentWords> fragments;
  for (const FragmentSpec& spec : specs) fragments.push_back(BuildFragment(spec).words);
  return fragments;
}

}  // namespace

std::span<const ErrorKind> DamageKinds() { return kKinds; }

std::vector<ErrorKind> ParseDamage(std::string_view names) { return ParseDamageNames(names, kKinds); }

// The endcap's SRP count is not checked, and its records without a crystal skip the gain rules.
bool NeedsBarrel(ErrorKind kind) {
  return kind == EcalError::kSrpHeader || kind == EcalError::kGainZero || kind == EcalError::kGainSwitch;
}

std::vector<std::byte> BuildDamagedEvent(const FrdId& id, std::span<const FragmentSpec> fragments, size_t victim,
                                         ErrorKind kind, Random& random) {
  if (std::ranges::count(kKinds, kind) == 0) RefuseDamage(fmt::format("number {}", static_cast<int>(kind)), kKinds);
  std::vector<FragmentWords> built = BuildFragments(fragments);
  FragmentWords& words = built.at(victim);
  words = BuildDamagedFragment(fragments[victim], kind, random);
  if (kind == EcalError::kDuplicateFed) built.push_back(words);
  std::vector<std::byte> payload = JoinFragments(built);
  if (kind == EcalError::kPayloadSize) payload.resize(payload.size() - 4);
  std::vector<std::byte> event = MakeFrdEvent(id, payload);
  if (kind == EcalError::kFrdCrc32c) event.back() ^= std::byte{1};
  return event;
}

std::vector<std::byte> BuildEvent(const FrdId& id, std::span<const FragmentSpec> fragments) {
  return MakeFrdEvent(id, JoinFragments(BuildFragments(fragments)));
}

}  // namespace levee::ecal
