// Finds a fragment's records by their number, so that the threads of a warp can take one each.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/ecal/unpack/dcc_header.h"
#include "kernels/ecal/unpack/record.h"

namespace levee::ecal {

// One thread lists a fragment's tower blocks here. Every bit of the index has to be set before.
class TowerIndex {
 public:
  // A block of length 0 can have one record more than a tower has crystals.
  static constexpr uint32_t kMaxRecords = kTowers * (kTowerCrystals + 1);

  // Takes the towers from a FragmentWalk.
  struct Builder {
    TowerIndex& index;
    uint32_t errors = 0;
    uint32_t towers = 0;
    uint32_t records = 0;
    bool sparse = false;

    LEVEE_HD void Fault(const ErrorRecord& /*record*/) { ++errors; }
    LEVEE_HD void Tower(const TowerBlock& block) {
      index.entries_[towers++] = (records << kHeaderBits | block.header) << kTowerBits | block.tower;
      records += block.records;
      sparse = block.sparse;
    }
    LEVEE_HD void Finish() {
      index.sparse_ = sparse ? 1 : 0;
      index.records_ = static_cast<uint16_t>(records);
    }
  };

  struct Place {
    uint32_t tower;
    uint32_t header;  // The header of the record's tower is this word of the fragment.
    uint32_t in_tower;
  };

  LEVEE_HD bool sparse() const { return sparse_ != 0; }
  LEVEE_HD uint32_t records() const { return records_; }
  // The index must hold at least one record.
  LEVEE_HD Place Find(uint32_t record) const {
    const uint32_t bound = ((record + 1) << (kHeaderBits + kTowerBits)) - 1;
    // The search halves a window of 64 entries. Those past the last tower are above every bound.
    const uint32_t* found = entries_.data();
    if (found[kTowers - 64] <= bound) found += kTowers - 64;
    LEVEE_UNROLL
    for (uint32_t step = 32; step > 0; step /= 2) {
      if (found[step] <= bound) found += step;
    }
    const uint32_t entry = *found;
    return {entry % (1U << kTowerBits), (entry >> kTowerBits) % (1U << kHeaderBits),
            record - (entry >> (kHeaderBits + kTowerBits))};
  }

 private:
  // From its highest bits down, an entry has the number of records before the tower, its header's word, and its id.
  static constexpr int kHeaderBits = 13;
  static constexpr int kTowerBits = 7;
  static_assert(kMaxFragmentWords <= 1U << kHeaderBits && kTowers < 1U << kTowerBits);
  static_assert(kMaxRecords + kWidestWarp < 1U << (32 - kHeaderBits - kTowerBits));

  std::array<uint32_t, kTowers> entries_;
  uint16_t records_;
  uint16_t sparse_;
};

}  // namespace levee::ecal
