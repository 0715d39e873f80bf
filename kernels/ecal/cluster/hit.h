// The input of the clustering: calibrated hits.
#pragma once

#include <cstdint>

#include "kernels/ecal/ids.h"
#include "kernels/guard/span.h"

namespace levee::ecal {

// An event of the pipeline `ecal-clusters` is a list of these records.
struct alignas(16) Hit {
  uint32_t detid;  // A hit with DetId 0 takes no part.
  float energy;    // The energy is in GeV.
  float time;      // The time is in ns.
  uint32_t flags;
};

inline constexpr uint32_t kMaxHits = kBarrelCrystals + kEndcapCrystals;
// No energy or time may be larger than this in size. The bound keeps every sum of the clustering in range.
inline constexpr float kMaxHitValue = 1e6;

// The bits are those of CMSSW's EcalRecHit.
struct HitFlags {
  enum : uint32_t {
    kGood = 1,
    kOutOfTime = 1 << 2,
    kPoorCalibration = 1 << 5,
    kSaturated = 1 << 6,
    kFromTriggerPrimitive = 1 << 9,
    kWeird = 1 << 14,
    kDiWeird = 1 << 15,
    kHasGain6 = 1 << 16,
    kHasGain1 = 1 << 17
  };
};

// Both pipelines have this flag first among their event_flags. It is set if an event has hits with DetId 0.
inline constexpr int kUnplacedHitsFlag = 0;

// The hits of a batch are either its events themselves, or a list that the reconstruction made.
struct HitLists {
  Segments events;
  Span<const Hit> made;
  Span<const uint32_t> offsets;  // These cut `made` into events. They are empty if the events are hits.

  LEVEE_HD bool were_sent() const { return offsets.empty(); }
  LEVEE_HD Span<const Hit> Of(uint32_t event) const {
    return were_sent() ? events[event].As<const Hit>() : made.Sub(offsets[event], offsets[event + 1] - offsets[event]);
  }
};

}  // namespace levee::ecal
