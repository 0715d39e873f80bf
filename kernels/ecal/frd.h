// The framing of a CMS event: the FRD event header, and the FED fragments in its payload.
#pragma once

#include <cstdint>

#include <array>
#include <optional>
#include "kernels/device/portable.h"
#include "kernels/ecal/errors.h"
#include "kernels/guard/span.h"

namespace levee::ecal {

using Words = Span<const uint64_t>;
inline constexpr int kWordBytes = 8;

// Returns the bits `low` to `high` of a word, both included.
LEVEE_HD constexpr uint32_t Bits(uint64_t word, int low, int high) {
  return static_cast<uint32_t>(word >> low & ((uint64_t{1} << (high - low + 1)) - 1));
}

struct FrdEventHeader {
  uint16_t version;
  uint16_t flags;  // Version 5 has no flags, and keeps the upper half of its version here.
  uint32_t run;
  uint32_t lumi;
  uint32_t event;
  uint32_t payload_bytes;
  uint32_t crc32c;

  LEVEE_HD constexpr bool known_version() const { return version == 6 || (version == 5 && flags == 0); }
};
static_assert(sizeof(FrdEventHeader) == 24);

inline constexpr uint32_t kFedHeaderMarker = 0x5;
inline constexpr uint32_t kFedTrailerMarker = 0xA;
inline constexpr uint32_t kFedIdLimit = 4096;
inline constexpr uint32_t kFirstFed = 601;
inline constexpr uint32_t kFeds = 54;
// The readout link sets these bits of a trailer to report errors, after the CRC16 was computed.
inline constexpr uint64_t kLinkErrorBits = 0xC004;
// The fragment of the Trigger Control and Distribution System holds the 64-bit number by which CMS knows the event.
inline constexpr uint32_t kTcdsFed = 1024;
inline constexpr uint32_t kTcdsEventNumberWord = 12;
// CMS gives this run number to all simulated events.
inline constexpr uint32_t kSimulatedRun = 1;

LEVEE_HD constexpr bool IsEcalFed(uint32_t fed) { return fed - kFirstFed < kFeds; }

// These read the first and the last word of a fragment.
LEVEE_HD constexpr uint32_t MarkerOf(uint64_t header_or_trailer) { return Bits(header_or_trailer, 60, 63); }
LEVEE_HD constexpr uint32_t FedIdOf(uint64_t header) { return Bits(header, 8, 19); }
LEVEE_HD constexpr uint32_t FragmentWordsOf(uint64_t trailer) { return Bits(trailer, 32, 55); }

// Walks a payload from its end, since only a fragment's last word holds its length, and calls
// visit(fed, first word, words) for each fragment. `seen` is kFedIdLimit cleared bits.
// Returns false, with `fault` set, if the framing is broken; what was visited is then not to be trusted.
template <class Visit>
LEVEE_HD bool FindFragments(Words payload, Span<uint32_t> seen, ErrorRecord& fault, Visit visit) {
  const auto fail = [&fault](ErrorKind kind, size_t word, int64_t value, int64_t limit) {
    fault = {.kind = kind, .offset = static_cast<int64_t>(word * kWordBytes), .value = value, .limit = limit};
    return false;
  };
  for (size_t end = payload.size(); end > 0;) {
    const uint64_t trailer = payload[end - 1];
    if (MarkerOf(trailer) != kFedTrailerMarker) {
      return fail(EcalError::kFragmentMarker, end - 1, MarkerOf(trailer), kFedTrailerMarker);
    }
    const uint32_t words = FragmentWordsOf(trailer);
    if (words < 2 || words > end) return fail(EcalError::kFragmentLength, end - 1, words, static_cast<int64_t>(end));
    end -= words;
    const uint64_t header = payload[end];
    if (MarkerOf(header) != kFedHeaderMarker) {
      return fail(EcalError::kFragmentMarker, end, MarkerOf(header), kFedHeaderMarker);
    }
    const uint32_t fed = FedIdOf(header);
    constexpr uint32_t kBits = 8 * sizeof(uint32_t);
    const uint32_t others = seen.Load(fed / kBits);
    if ((others >> fed % kBits & 1U) != 0) {
      fail(EcalError::kDuplicateFed, end, 0, 0);
      fault.fed = static_cast<uint16_t>(fed);
      return false;
    }
    seen.Store(fed / kBits, others | 1U << fed % kBits);
    visit(fed, static_cast<uint32_t>(end), words);
  }
  return true;
}

// Returns CMS's number for the event with this payload. There is none without a TCDS fragment, or if the framing is
// broken.
inline std::optional<uint64_t> TcdsEventNumber(Words payload) {
  std::array<uint32_t, kFedIdLimit / 32> seen{};
  ErrorRecord fault;
  std::optional<uint64_t> number;
  const bool intact =
      FindFragments(payload, {seen.data(), seen.size()}, fault, [&](uint32_t fed, size_t first, size_t words) {
        if (fed == kTcdsFed && words > kTcdsEventNumberWord + 1) number = payload[first + kTcdsEventNumberWord];
      });
  return intact ? number : std::nullopt;
}

}  // namespace levee::ecal
