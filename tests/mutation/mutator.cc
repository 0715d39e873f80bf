#include "tests/mutation/mutator.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "client/io/frd_file.h"
#include "client/simulate/ecal_fragment.h"
#include "kernels/ecal/frd.h"

namespace levee::testing {
namespace {

using ecal::Bits;
using ecal::FragmentWords;
using ecal::SetBits;

constexpr size_t kHeaderBytes = sizeof(ecal::FrdEventHeader);
constexpr size_t kDccHeaderWords = 9;

// Cuts the end off, or removes or repeats a stretch.
template <class T>
void Splice(std::vector<T>& items, Random& random) {
  const size_t at = random.Below(items.size());
  const auto first = items.begin() + static_cast<ptrdiff_t>(at);
  const auto last = first + 1 + static_cast<ptrdiff_t>(random.Below(std::min<size_t>(items.size() - at, 80)));
  const std::vector<T> stretch(first, last);
  switch (random.Below(3)) {
    case 0: items.resize(at); break;
    case 1: items.erase(first, last); break;
    default:
      items.insert(items.begin() + static_cast<ptrdiff_t>(random.Below(items.size())), stretch.begin(), stretch.end());
  }
}

// A tower header at or after a random place; else any word.
size_t PickTowerHeader(const FragmentWords& words, Random& random) {
  const size_t start = random.Below(words.size());
  for (size_t step = 0; step < words.size(); ++step) {
    const size_t at = (start + step) % words.size();
    if ((words[at] & 0xF0000000F0007F00) == 0xC0000000C0000A00) return at;
  }
  return start;
}

void MutateDccHeader(FragmentWords& words, Random& random) {
  if (words.size() < kDccHeaderWords) return;
  const int nibble = 4 * static_cast<int>(random.Below(14));
  switch (random.Below(5)) {
    case 0: return SetBits(words[0], 56, 59, random.Below(4));  // Trigger type
    case 1: return SetBits(words[0], 8, 19, ecal::kFirstFed - 1 + random.Below(ecal::kFeds + 2));
    case 2: return SetBits(words[2], 48, 51, random.Below(3));                               // Format version
    case 3: return SetBits(words[3], 32 + nibble % 24, 35 + nibble % 24, random.Next());     // Readout mode, SRP, TCCs
    default: return SetBits(words[4 + random.Below(5)], nibble, nibble + 3, random.Next());  // A channel's status
  }
}

void MutateTowerHeader(FragmentWords& words, Random& random) {
  const size_t at = PickTowerHeader(words, random);
  uint64_t& header = words[at];
  switch (random.Below(5)) {
    case 0: return SetBits(header, 0, 7, random.Below(72));
    case 1: return SetBits(header, 48, 56, random.Below(5));
    case 2: return SetBits(header, 48, 56, Bits(header, 48, 56) + random.Below(7) - 3);
    case 3: return SetBits(header, 48, 56, random.Next());
    default:
      // The block ends just before, at or just beyond the trailer.
      words.resize(std::min<size_t>(words.size(), at + 2 + random.Below(80)));
      return SetBits(words[at], 48, 56, words.size() - at + random.Below(5) - 2);
  }
}

// Samples that pass the gain rules and look like no pulse, to try the fit.
void MutateSamples(FragmentWords& words, Random& random) {
  const size_t header = PickTowerHeader(words, random);
  const size_t record = header + 1 + 3 * random.Below(std::max(Bits(words[header], 48, 56) / 3, 1U));
  if (record + 3 > words.size()) return;
  const uint64_t style = random.Below(3);
  const uint64_t flat = random.Chance(0.5) ? 0 : random.Below(4096);
  uint64_t gain = 1;
  for (int place = 1; place <= ecal::kSamples; ++place) {
    if (gain < 3 && random.Chance(0.1)) ++gain;
    const uint64_t adc = style == 0 ? flat : style == 1 ? random.Below(4096) : 4095 * random.Below(2);
    SetBits(words[record + place / 4], 16 * (place % 4), 16 * (place % 4) + 13, gain << 12 | adc);
  }
}

// A line of the link is stuck at 0 after the headers. If it carries a gain id, every record is an error.
void StickBit(FragmentWords& words, Random& random) {
  const uint64_t bit = random.Chance(0.5) ? 28 : random.Below(64);
  for (size_t at = kDccHeaderWords; at < words.size(); ++at) words[at] &= ~(uint64_t{1} << bit);
}

void MutateFragment(FragmentWords& words, Random& random) {
  if (random.Chance(0.03)) return StickBit(words, random);
  switch (random.Below(8)) {
    case 0: random.Pick(words) ^= uint64_t{1} << random.Below(64); break;
    case 1: {
      const std::array<uint64_t, 3> fillers{0, UINT64_MAX, random.Next()};
      const uint64_t filler = random.Pick(fillers);
      const size_t at = random.Below(words.size());
      std::fill_n(&words[at], 1 + random.Below(std::min<size_t>(words.size() - at, 16)), filler);
      break;
    }
    case 2: Splice(words, random); break;
    case 3: MutateDccHeader(words, random); break;
    case 4:
    case 5: MutateTowerHeader(words, random); break;
    default: MutateSamples(words, random);
  }
  if (words.size() < 2) words.resize(2);
}

// Empty if the framing is broken.
std::vector<FragmentWords> FragmentsOf(const Bytes& event) {
  if (event.size() < kHeaderBytes + ecal::kWordBytes) return {};
  FragmentWords payload((event.size() - kHeaderBytes) / ecal::kWordBytes);
  std::memcpy(payload.data(), &event[kHeaderBytes], payload.size() * ecal::kWordBytes);
  std::array<uint32_t, ecal::kFedIdLimit / 32> seen{};
  ErrorRecord fault;
  std::vector<FragmentWords> fragments;
  const auto keep = [&](uint32_t /*fed*/, uint32_t first, uint32_t words) {
    fragments.emplace_back(&payload[first], &payload[first] + words);
  };
  if (!ecal::FindFragments({payload.data(), payload.size()}, {seen.data(), seen.size()}, fault, keep)) return {};
  return fragments;
}

}  // namespace

void MutateBytes(Bytes& bytes, Random& random) {
  if (bytes.empty()) return;
  const uint64_t choice = random.Below(4);
  if (choice == 0) return Splice(bytes, random);
  // Headers and trailers lie at the ends.
  const size_t near = random.Below(random.Chance(0.5) ? bytes.size() : std::min<size_t>(bytes.size(), 40));
  const size_t at = random.Chance(0.5) ? near : bytes.size() - 1 - near;
  if (choice == 1) {
    std::fill_n(&bytes[at], std::min<size_t>(bytes.size() - at, 8),
                random.Chance(0.5) ? std::byte{0} : std::byte{0xFF});
  } else {
    bytes[at] ^= std::byte{1} << random.Below(8);
  }
}

void MutateEcalEvent(Bytes& event, Random& random) {
  std::vector<FragmentWords> fragments = FragmentsOf(event);
  if (fragments.empty() || random.Chance(0.08)) {
    MutateBytes(event, random);
    if (random.Chance(0.7)) SealFrdEvent(event);
    return;
  }
  for (uint64_t left = random.Chance(0.02) ? 20 : 1 + random.Below(3); left > 0; --left) {
    FragmentWords& words = random.Pick(fragments);
    MutateFragment(words, random);
    SetBits(words[0], 60, 63, ecal::kFedHeaderMarker);
    ecal::SealFragment(words);
  }
  const Bytes payload = ecal::JoinFragments(fragments);
  event.resize(kHeaderBytes);
  event.insert(event.end(), payload.begin(), payload.end());
  SealFrdEvent(event);
}

}  // namespace levee::testing
