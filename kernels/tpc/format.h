// The layout of raw pages, in zero-suppressed versions 1 to 4.
#pragma once

#include <cstdint>

#include "kernels/tpc/geometry.h"

namespace levee::tpc {

inline constexpr uint32_t kPageBytes = 8192;
inline constexpr uint32_t kCrus = kSectors * kRegions;
// Each of a CRU's two endpoints sends one stream of pages.
inline constexpr uint32_t kStreams = 2 * kCrus;
inline constexpr uint32_t kSectorStreams = 2 * kRegions;
inline constexpr int kMaxLinks = 20;
inline constexpr int kChannels = 80;  // One link has so many channels.
inline constexpr uint32_t kMaxAdc = 4095;

// The raw data header starts every page. These are the byte offsets of its fields.
namespace rdh {
inline constexpr uint32_t kVersion = 0;
inline constexpr uint32_t kHeaderSize = 1;
inline constexpr uint32_t kFeeId = 2;
inline constexpr uint32_t kNextPage = 8;
inline constexpr uint32_t kMemorySize = 10;
inline constexpr uint32_t kLinkId = 12;
inline constexpr uint32_t kPacketCounter = 13;
inline constexpr uint32_t kOrbit = 20;
inline constexpr uint32_t kTriggerType = 32;
inline constexpr uint32_t kPageCounter = 36;
inline constexpr uint32_t kStop = 38;
inline constexpr uint32_t kDetectorField = 48;
inline constexpr uint32_t kBytes = 64;
}  // namespace rdh

// The TPC's own header follows the raw data header, except in version 4, where it ends the page.
namespace header {
inline constexpr uint32_t kVersion = 0;
inline constexpr uint32_t kSpan = 1;
inline constexpr uint32_t kCru = 2;
inline constexpr uint32_t kTimeOffset = 4;
inline constexpr uint32_t kSamples = 6;
inline constexpr uint32_t kRowBytes = 8;  // Versions 1 and 2 end here.
inline constexpr uint32_t kFirstData = 8;
inline constexpr uint32_t kBlocks = 10;
inline constexpr uint32_t kFlags = 12;
inline constexpr uint32_t kMagic = 15;
inline constexpr uint32_t kLinkBytes = 16;

inline constexpr uint32_t kMagicValue = 0xFD;
enum Flag : uint8_t { kHasTrigger = 1, kLongSpan = 2, kContinued = 4 };
}  // namespace header

inline constexpr uint32_t kTriggerBytes = 16;

// These bits of the trigger type announce a new orbit, a heartbeat, and the first orbit of a time frame.
inline constexpr uint32_t kOrbitTriggers = 0x3;
inline constexpr uint32_t kFrameMark = 1U << 11;

// The detector field says what a page holds. The last two come from the monitors of the detector's currents.
enum DetectorField : uint8_t { kZeroSuppressedField = 2, kIdcField = 3, kSacField = 4 };

// A FEE id is the stream, 2 * CRU + endpoint, above the format tag.
inline constexpr uint32_t kTagBits = 6;
LEVEE_HD constexpr uint32_t TagOf(uint32_t version) { return version <= 2 ? 15 : version == 3 ? 21 : 22; }

LEVEE_HD constexpr bool IsDataTag(uint32_t tag) { return tag == TagOf(2) || tag == TagOf(3) || tag == TagOf(4); }

// Damage can move so many pages into an orbit that has none: 11 in a whole frame, where one track alone crosses ten
// streams, and 1 in a single sector. With still fewer streams, every page counts.
LEVEE_HD constexpr uint32_t MostStrayPages(uint32_t streams) {
  constexpr uint32_t kFewStreams = 8, kStreamsPerStrayPage = 64;
  return streams < kFewStreams ? 0 : Max(streams / kStreamsPerStrayPage, 1U);
}

// Pages can start at any byte, so fields are read by the byte.
LEVEE_HD uint32_t Read16(const uint8_t* at) { return at[0] | uint32_t{at[1]} << 8; }
LEVEE_HD uint32_t Read32(const uint8_t* at) { return Read16(at) | Read16(at + 2) << 16; }

// `orbit` counts from the frame's first.
LEVEE_HD constexpr uint32_t TimeBinOf(uint32_t orbit, uint32_t crossing) {
  return (orbit * kCrossingsPerOrbit + crossing) / kCrossingsPerBin;
}

// In versions 1 and 2, an endpoint carries this range of its region's rows.
struct RowRange {
  int first;
  int count;
};
LEVEE_HD RowRange RowsOfEndpoint(const Region& region, uint32_t endpoint) {
  const int half = region.rows / 2;
  return endpoint == 0 ? RowRange{0, half} : RowRange{half, region.rows - half};
}

}  // namespace levee::tpc
