#include "client/simulate/ecal_damage.h"

#include <algorithm>
#include <array>
#include <utility>

#include "client/simulate/damage_names.h"
#include "kernels/errors/error_kinds.h"

namespace levee::ecal {
namespace {

using enum ErrorKind;

constexpr std::array kKinds{kFrdCrc32c,      kPayloadSize,   kFragmentLength,
                            kFragmentMarker, kDuplicateFed,  kCrc16,
                            kFragmentStub,   kEmptyFragment, kFragmentTooShort,
                            kLengthMismatch, kTccOverrun,    kTccHeader,
                            kTccSync,        kSrpOverrun,    kSrpHeader,
                            kSrpSync,        kTriggerType,   kChannelStatus,
                            kUnexpectedEnd,  kTowerId,       kTowerSync,
                            kTowerSamples,   kTowerOverrun,  kTowerLength,
                            kCrystalRange,   kCrystalOrder,  kCrystalId,
                            kGainZero,       kGainSwitch,    kMemLength,
                            kMemSync,        kMemSamples,    kMemId,
                            kMemChannelId,   kMemGain,       kBlockTakesTrailer,
                            kBlockLength,    kLeftoverWords, kLinkError};

constexpr uint64_t kL1aBit = uint64_t{1} << 32;  // The lowest, in a block's header.

bool IsMem(ErrorKind kind) { return kind >= kMemLength && kind <= kMemGain; }

// Gives the fragment a block that can take the fault, and returns its index.
size_t Prepare(ErrorKind kind, FragmentSpec& spec, Random& random) {
  if (IsMem(kind)) {
    std::erase_if(spec.towers, [](const TowerSpec& tower) { return tower.channel > kTowers; });
    spec.trigger_type = 2;
    for (const uint32_t channel : {kTowers + 1, kTowers + 2}) spec.towers.push_back(TowerSpec{channel}.Fill());
    return spec.towers.size() - 1 - random.Below(2);
  }
  if (spec.towers.empty()) spec.towers.emplace_back();
  if (kind == kCrystalRange || kind == kCrystalOrder || kind == kBlockLength) spec.readout = Readout::kSelective;
  if (kind == kCrystalId) {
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
    case kTriggerType: spec.trigger_type = 3; break;
    case kCrystalRange: record.strip = 6; break;
    case kCrystalOrder: record = tower.records[place - 1]; break;
    case kCrystalId:
    case kMemChannelId: record.xtal = record.xtal % kStrips + 1; break;
    case kGainZero: record.samples[1] &= 0x0FFF; break;
    case kGainSwitch:
      record.samples = kQuietSamples;
      record.samples[5] += 0x1000;
      break;
    case kMemGain: record.samples[5] |= 0x2001; break;  // Even strips are sent in reverse bit order.
    case kChannelStatus:
      spec.statuses[tower.channel] = 2;
      spec.towers.erase(spec.towers.begin() + static_cast<ptrdiff_t>(block));
      break;
    default: break;
  }
}

void DamageBlocks(ErrorKind kind, BuiltFragment& built, size_t header) {
  FragmentWords& words = built.words;
  switch (kind) {
    case kFragmentStub: words.resize(3); break;
    case kEmptyFragment: words.resize(4); break;
    case kFragmentTooShort: words.resize(7); break;
    case kTccOverrun: words.resize(built.tcc + 4); break;
    case kTccHeader: SetBits(words[built.tcc], 0, 7, 0); break;
    case kTccSync: words[built.tcc] ^= kL1aBit; break;
    case kSrpOverrun: words.resize(built.srp + 3); break;
    case kSrpHeader: SetBits(words[built.srp], 48, 54, kTowers - 1); break;
    case kSrpSync: words[built.srp] ^= kL1aBit; break;
    case kUnexpectedEnd: words.resize(built.towers.front()); break;
    case kTowerId:
    case kMemId: SetBits(words[header], 0, 6, 0); break;
    case kTowerSync:
    case kMemSync: words[header] ^= kL1aBit; break;
    case kTowerSamples:
    case kMemSamples: SetBits(words[header], 8, 14, kSamples - 1); break;
    case kTowerOverrun: words.resize(header + 3); break;
    case kTowerLength:
    case kMemLength: SetBits(words[header], 48, 56, 2); break;
    case kBlockLength:
      words[header] -= uint64_t{1} << 48;
      words.erase(words.begin() + static_cast<ptrdiff_t>(header + 1 + (words[header] >> 48 & 0x1FF)) - 1);
      break;
    case kBlockTakesTrailer: words.pop_back(); break;
    case kLeftoverWords: words.insert(words.end() - 1, 2, 0); break;
    default: break;
  }
}

// What sealing would undo.
void DamageSeal(ErrorKind kind, FragmentWords& words) {
  switch (kind) {
    case kLengthMismatch: ++words[1]; break;
    case kFragmentLength: SetBits(words.back(), 32, 55, 0); break;
    case kFragmentMarker: SetBits(words.front(), 60, 63, 0); break;
    default: break;
  }
  SetCrc16(words);
  if (kind == kCrc16) words.back() ^= uint64_t{1} << 16;
  if (kind == kLinkError) words.back() |= uint64_t{1} << 15;  // A CRC error on the link.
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
bool NeedsBarrel(ErrorKind kind) { return kind == kSrpHeader || kind == kGainZero || kind == kGainSwitch; }

std::vector<std::byte> BuildDamagedEvent(const FrdId& id, std::span<const FragmentSpec> fragments, size_t victim,
                                         ErrorKind kind, Random& random) {
  if (std::ranges::count(kKinds, kind) == 0) RefuseDamage("number " + std::to_string(static_cast<int>(kind)), kKinds);
  std::vector<FragmentWords> built = BuildFragments(fragments);
  FragmentWords& words = built.at(victim);
  words = BuildDamagedFragment(fragments[victim], kind, random);
  if (kind == kDuplicateFed) built.push_back(words);
  std::vector<std::byte> payload = JoinFragments(built);
  if (kind == kPayloadSize) payload.resize(payload.size() - 4);
  std::vector<std::byte> event = MakeFrdEvent(id, payload);
  if (kind == kFrdCrc32c) event.back() ^= std::byte{1};
  return event;
}

std::vector<std::byte> BuildEvent(const FrdId& id, std::span<const FragmentSpec> fragments) {
  return MakeFrdEvent(id, JoinFragments(BuildFragments(fragments)));
}

}  // namespace levee::ecal
