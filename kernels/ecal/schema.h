// The tables of the ecal pipeline.
#pragma once

#include "kernels/pipeline/schema.h"

namespace levee::ecal {

// These numbers are the places of the tables and columns in the schema.
enum Tables { kDigis, kAmplitudes, kPileup, kRechits, kSums, kFirstClusterTable };
struct DigiColumns {
  enum { kFed, kElectronicsId, kDetId, kFirstSample };
};
struct AmplitudeColumns {
  enum { kDetId, kAmplitude, kChi2, kPedestal, kFlags, kElectronicsId };
};
struct PileupColumns {
  enum { kDetId, kFirstPulse, kElectronicsId = kFirstPulse + 9 };
};
struct HitColumns {
  enum { kDetId, kEnergy, kTime, kJitter, kJitterError, kChi2, kFlags, kElectronicsId, kTimeFlags };
};
struct SumColumns {
  enum { kHits, kBarrel, kEndcap, kLargest };
};
enum Buffers { kDigiBuffer, kFirstClusterBuffer };

Schema MakeSchema();

}  // namespace levee::ecal
