#include "client/simulate/ecal_fragment.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "kernels/ecal/frd.h"

namespace levee::ecal {
namespace {

constexpr uint32_t kChannels = kTowers + 2;
constexpr uint32_t kLastBx = 3564;
constexpr uint32_t kEnabled = 0;
constexpr uint32_t kDisabled = 1;
constexpr uint32_t kSuppressed = 7;

// The hardware sets these marker bits in each kind of block.
constexpr uint64_t kTccMarker = 0x6000000060000000;
constexpr uint64_t kSrpMarker = 0x8000000080000000;
constexpr uint64_t kTowerMarker = 0xC0000000C0000000;

struct Field {
  int low;
  int high;
  uint64_t value;
};

uint64_t Word(uint64_t marker, std::initializer_list<Field> fields) {
  for (const Field& field : fields) SetBits(marker, field.low, field.high, field.value);
  return marker;
}

// Entry [n][b] is the CRC of byte b followed by n zero bytes.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint16_t, 256>, kWordBytes> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte << 8;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc << 1 ^ ((crc & 0x8000) != 0 ? 0x8005 : 0)) & 0xFFFF;
      table[byte] = static_cast<uint16_t>(crc);
    }
  }
  return tables;
}();

void AddHeaders(const FragmentSpec& spec, FragmentWords& words) {
  words = {Word(0, {{60, 63, kFedHeaderMarker},
                    {56, 59, spec.trigger_type},
                    {32, 55, spec.l1a},
                    {20, 31, spec.bx},
                    {8, 19, kFirstFed - 1 + spec.dcc}}),
           Word(0, {{32, 55, spec.run}}), Word(0, {{48, 51, spec.format_version}}),
           Word(0, {{32, 32, spec.readout == Readout::kSelective},
                    {33, 33, spec.readout != Readout::kDense},
                    {44, 55, IsBarrelDcc(spec.dcc) ? 0x111U * kDisabled : 0}})};
  words.resize(9);
  for (size_t word = 1; word < words.size(); ++word) SetBits(words[word], 56, 59, std::min<size_t>(word, 4));

  const auto set_status = [&words](uint32_t channel, uint32_t status) {
    if (channel < 1 || channel > kChannels) return;
    const int low = static_cast<int>(4 * ((channel - 1) % 14));
    SetBits(words[4 + (channel - 1) / 14], low, low + 3, status);
  };
  for (uint32_t channel = 1; channel <= kChannels; ++channel) {
    set_status(channel, TowerExists(spec.dcc, channel) ? kSuppressed : kDisabled);
  }
  for (const TowerSpec& tower : spec.towers) set_status(tower.channel, kEnabled);
  for (const auto& [channel, status] : spec.statuses) set_status(channel, status);
}

// The trigger primitives are all 0.
void AddTccBlocks(const FragmentSpec& spec, FragmentWords& words) {
  const auto add = [&](uint32_t id, uint32_t towers, size_t length) {
    words.push_back(
        Word(kTccMarker, {{0, 7, id}, {16, 27, spec.bx}, {32, 43, spec.l1a}, {48, 54, towers}, {55, 58, 1}}));
    words.insert(words.end(), length - 1, kTccMarker);
  };
  if (IsBarrelDcc(spec.dcc)) return add(spec.dcc + 27, kTowers, 18);
  const uint32_t side = spec.dcc > 45 ? 72 : 0;
  const uint32_t sector = spec.dcc > 45 ? spec.dcc - 45 : spec.dcc;
  const std::array<uint32_t, 2> inner{sector == 1 ? 1 : 2 * sector - 2, sector == 1 ? 18 : 2 * sector - 1};
  for (const uint32_t id : inner) add(side + id, 28, 9);
  for (const uint32_t id : inner) add(side + id + 18, 16, 9);
}

void AddSrpBlock(const FragmentSpec& spec, FragmentWords& words) {
  const bool barrel = IsBarrelDcc(spec.dcc);
  const size_t header = words.size();
  words.push_back(
      Word(kSrpMarker, {{0, 7, 1}, {16, 27, spec.bx}, {32, 43, spec.l1a}, {48, 54, barrel ? kTowers : 36}}));
  words.insert(words.end(), 5, kSrpMarker);
  const bool reversed = barrel && spec.dcc >= 28 && spec.format_version >= 1;
  for (const TowerSpec& tower : spec.towers) {
    if (tower.channel < 1 || tower.channel > kTowers) continue;
    const uint32_t flag = (tower.channel - 1) ^ (reversed ? 3 : 0);
    const int low = static_cast<int>(16 * (flag % 16 / 4) + 3 * (flag % 4));
    SetBits(words[header + 1 + flag / 16], low, low + 2, tower.records.size() == kTowerCrystals ? 3 : 1);
  }
}

void AddTower(const FragmentSpec& spec, const TowerSpec& tower, FragmentWords& words) {
  words.push_back(Word(kTowerMarker, {{0, 6, tower.channel},
                                      {8, 14, kSamples},
                                      {16, 27, spec.bx == kLastBx ? 0 : spec.bx},
                                      {32, 43, spec.l1a - 1},
                                      {48, 56, 1 + 3 * tower.records.size()}}));
  for (const RecordSpec& record : tower.records) {
    std::array<uint64_t, 3> packed{kTowerMarker | (record.strip & 7) | (record.xtal & 7) << 4, kTowerMarker,
                                   kTowerMarker};
    for (int place = 1; place <= kSamples; ++place) {
      packed[place / 4] |= uint64_t{record.samples[place - 1]} << (16 * (place % 4));
    }
    words.insert(words.end(), packed.begin(), packed.end());
  }
}

}  // namespace

TowerSpec& TowerSpec::Fill() {
  std::vector<RecordSpec> all;
  for (uint32_t place = 0; place < kTowerCrystals; ++place) all.push_back({place / kStrips + 1, place % kStrips + 1});
  for (const RecordSpec& record : records) all.at((record.strip - 1) * kStrips + record.xtal - 1) = record;
  records = std::move(all);
  return *this;
}

BuiltFragment BuildFragment(const FragmentSpec& spec) {
  BuiltFragment built;
  AddHeaders(spec, built.words);
  built.tcc = built.words.size();
  AddTccBlocks(spec, built.words);
  built.srp = built.words.size();
  AddSrpBlock(spec, built.words);
  for (const TowerSpec& tower : spec.towers) {
    built.towers.push_back(built.words.size());
    AddTower(spec, tower, built.words);
  }
  built.words.push_back(0);
  SealFragment(built.words);
  return built;
}

void SealFragment(std::span<uint64_t> words) {
  SetBits(words[1], 0, 23, words.size());
  words.back() = Word(0, {{60, 63, kFedTrailerMarker}, {32, 55, words.size()}});
  SetCrc16(words);
}

void SetCrc16(std::span<uint64_t> words) {
  SetBits(words.back(), 16, 31, 0);
  uint64_t crc = 0xFFFF;
  for (const uint64_t word : words) {
    const uint64_t bits = word ^ crc << 48;
    crc = 0;
    for (int byte = 0; byte < kWordBytes; ++byte) crc ^= kCrcTables[byte][bits >> (8 * byte) & 0xFF];
  }
  SetBits(words.back(), 16, 31, crc);
}

std::vector<std::byte> JoinFragments(std::span<const FragmentWords> fragments) {
  size_t size = 0;
  for (const FragmentWords& words : fragments) size += words.size() * kWordBytes;
  std::vector<std::byte> payload;
  payload.reserve(size);
  for (const FragmentWords& words : fragments) {
    const auto bytes = std::as_bytes(std::span(words));
    payload.insert(payload.end(), bytes.begin(), bytes.end());
  }
  return payload;
}

}  // namespace levee::ecal
