// The tables of the ecal pipeline.
#pragma once

#include "kernels/pipeline/schema.h"

namespace levee::ecal {

// Places in the schema.
enum Tables { kDigis };
struct DigiColumns {
  enum { kFed, kElectronicsId, kDetId, kFirstSample };
};
inline constexpr int kDigiBuffer = 0;

Schema MakeSchema();

}  // namespace levee::ecal
