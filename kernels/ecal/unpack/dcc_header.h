// The headers inside an ECAL fragment.
#pragma once

#include <cstdint>

#include "kernels/ecal/frd.h"
#include "kernels/ecal/ids.h"

namespace levee::ecal {

inline constexpr uint32_t kDccHeaderWords = 9;  // The DCC header is counted together with the FED header.
inline constexpr uint32_t kFullTowerWords = 76;
inline constexpr uint32_t kSrpWords = 6;
// A block of the Trigger Concentrator Card (TCC) has one of these lengths, and counts one of these numbers of towers.
inline constexpr uint32_t kBarrelTccWords = 18;
inline constexpr uint32_t kEndcapTccWords = 9;
inline constexpr uint32_t kEndcapTccWordsWithPseudoStrips = 24;
inline constexpr uint32_t kSmallEndcapTccTowers = 16;
inline constexpr uint32_t kLargeEndcapTccTowers = 28;
// The FED header gives one of these trigger types. The MEM blocks are read only with a calibration trigger.
inline constexpr uint32_t kPhysicsTrigger = 1;
inline constexpr uint32_t kCalibrationTrigger = 2;
// An orbit of the LHC has this many bunch crossings, which the FED header counts from 1.
inline constexpr uint32_t kLastCrossing = 3564;
inline constexpr uint32_t kLastMemChannel = 70;
// The format allows a DCC at most 5,432 words: the headers, four TCC blocks of 24 words, the SRP block, 70 full blocks
// and the trailer. One thread searches a damaged fragment, so only this many words are read. The margin lets a full
// fragment with some stray words be decoded to its end.
inline constexpr uint32_t kMaxFragmentWords = 8192;

// Each TCC, SRP, tower and MEM block starts with such a word.
struct BlockHeader {
  uint64_t word;

  LEVEE_HD uint32_t id() const { return Bits(word, 0, 7); }
  LEVEE_HD uint32_t channel() const { return Bits(word, 0, 6); }
  LEVEE_HD uint32_t samples() const { return Bits(word, 8, 14); }
  LEVEE_HD bool has_pseudo_strips() const { return Bits(word, 11, 11) != 0; }
  LEVEE_HD uint32_t count() const { return Bits(word, 48, 54); }
  LEVEE_HD uint32_t length() const { return Bits(word, 48, 56); }
  // The stamp says which trigger the block belongs to: its L1A above its BX.
  LEVEE_HD uint32_t stamp() const { return Bits(word, 32, 43) << 12 | Bits(word, 16, 27); }
};

// This class reads the first kDccHeaderWords of a fragment.
class DccHeader {
 public:
  LEVEE_HD DccHeader(Words fragment, uint32_t dcc)
      : fed_word_(fragment.Load(0)),
        modes_(Bits(fragment.Load(3), 32, 63)),
        version_(Bits(fragment.Load(2), 48, 51)),
        dcc_(dcc) {}

  LEVEE_HD bool barrel() const { return IsBarrelDcc(dcc_); }
  LEVEE_HD uint32_t trigger_type() const { return Bits(fed_word_, 56, 59); }
  LEVEE_HD uint32_t last_channel() const { return trigger_type() == kCalibrationTrigger ? kLastMemChannel : kTowers; }
  LEVEE_HD bool sparse() const { return Mode(0) || (Mode(1) && !Mode(2)); }

  LEVEE_HD bool has_srp() const { return BlockPresent(Bits(modes_, 4, 7)); }
  LEVEE_HD int tccs() const { return barrel() ? 1 : 4; }
  LEVEE_HD bool HasTcc(int tcc) const { return BlockPresent(Bits(modes_, 8 + 4 * tcc, 11 + 4 * tcc)); }

  LEVEE_HD bool OwnsTcc(uint32_t id) const {
    if (barrel()) return id == dcc_ + 27;
    const uint32_t sector = dcc_ > 45 ? dcc_ - 45 : dcc_;
    const uint32_t on_side = dcc_ > 45 ? id - 72 : id;
    if (sector == 1) return on_side == 1 || on_side == 18 || on_side == 19 || on_side == 36;
    return on_side / 2 == sector - 1 || on_side / 2 == sector + 8;
  }

  // Returns the stamp that a TCC or SRP block should have.
  LEVEE_HD uint32_t trigger_stamp() const { return Bits(fed_word_, 32, 43) << 12 | bx(); }
  // The front ends count triggers from 0, and number the last crossing 0.
  LEVEE_HD uint32_t tower_stamp() const {
    return (Bits(fed_word_, 32, 43) - 1) % 4096 << 12 | (bx() == kLastCrossing ? 0 : bx());
  }
  // Simulation, whose format version is 0, does not fill the counters.
  LEVEE_HD bool InSync(BlockHeader block, uint32_t stamp) const { return version_ == 0 || block.stamp() == stamp; }

  // The header of a tower of this trigger has the bits of tower_pattern() under tower_mask(), but for its channel.
  LEVEE_HD uint64_t tower_mask() const { return version_ == 0 ? 0x7F7F : 0xFFF0FFF7F7F; }
  LEVEE_HD uint64_t tower_pattern() const { return (TowerCounters() | kSamples << 8) & tower_mask(); }

  // Says whether a word could be the header of a tower of this trigger.
  LEVEE_HD bool LooksLikeTower(uint64_t word) const {
    return (word & 0xC0001FFFDFFF7F00) == (0xC0000000C0000A00 | TowerCounters());
  }

  // Says whether a channel with the status "suppressed" sends nothing.
  LEVEE_HD bool omits_suppressed() const { return barrel() || !Mode(3) || version_ < 2; }

 private:
  LEVEE_HD static bool BlockPresent(uint32_t status) { return status != 1 && status != 2; }
  LEVEE_HD uint64_t TowerCounters() const {
    return uint64_t{tower_stamp() >> 12} << 32 | uint64_t{tower_stamp() & 0xFFF} << 16;
  }
  LEVEE_HD uint32_t bx() const { return Bits(fed_word_, 20, 31); }
  // Bit 0 means selective readout, 1 zero suppression, 2 its test mode, and 3 MEM.
  LEVEE_HD bool Mode(int bit) const { return (modes_ >> bit & 1) != 0; }

  uint64_t fed_word_;
  uint32_t modes_;
  uint32_t version_;
  uint32_t dcc_;
};

// A set of a DCC's channels, which gives them up in rising order.
class ChannelSet {
 public:
  static constexpr uint32_t kNone = 95;  // This stands for the first channel of an empty set.

  // Adds channel `first + i` for each bit i of `bits`.
  LEVEE_HD void Add(uint32_t first, uint32_t bits) {
    low_ |= uint64_t{bits} << first;
    if (first > 32) high_ |= bits >> (64 - first);
  }
  // `last` is 64 or more.
  LEVEE_HD void KeepUpTo(uint32_t last) { high_ &= (2U << (last - 64)) - 1; }

  LEVEE_HD uint32_t first() const {
    const auto lowest = static_cast<uint32_t>(low_);
    const auto middle = static_cast<uint32_t>(low_ >> 32);
    const uint32_t word = lowest != 0 ? lowest : middle != 0 ? middle : high_ | 1U << kNone % 32;
    return (lowest != 0 ? 0 : middle != 0 ? 32 : 64) + LowestBit32(word);
  }
  LEVEE_HD void DropFirst() {
    if (low_ == 0) high_ &= high_ - 1;
    low_ &= low_ - 1;
  }

 private:
  uint64_t low_ = 0;
  uint32_t high_ = 0;
};

// Sorts the channels by their status, a word of statuses at a time.
class ChannelStatuses {
 public:
  // `fragment` holds a whole DCC header.
  LEVEE_HD ChannelStatuses(Words fragment, const DccHeader& header) {
    constexpr int kDisabled = 1, kSuppressed = 7;
    LEVEE_UNROLL
    for (uint32_t first = 1; first <= kLastMemChannel; first += kPerWord) {
      const uint64_t word = fragment[WordOf(first)];
      const uint64_t silent = Among<kDisabled>(word) | (header.omits_suppressed() ? Among<kSuppressed>(word) : 0);
      expected.Add(first, Gathered(~silent));
      // These are a timeout, errors of the header, the link and the length, and two kinds of a full FIFO.
      if (const uint64_t errors = Among<2, 3, 5, 6, 8, 12>(word); errors != 0) faulty.Add(first, Gathered(errors));
    }
    expected.KeepUpTo(header.last_channel());
  }

  LEVEE_HD static uint32_t WordOf(uint32_t channel) { return kFirstWord + (channel - 1) / kPerWord; }
  LEVEE_HD static uint32_t StatusOf(Words fragment, uint32_t channel) {
    return static_cast<uint32_t>(fragment[WordOf(channel)] >> (channel - 1) % kPerWord * 4) & 15;
  }

  ChannelSet expected;  // These channels have a block or a fault.
  ChannelSet faulty;

 private:
  static constexpr uint32_t kFirstWord = 4;
  static constexpr uint32_t kPerWord = 14;
  static constexpr uint64_t kLowestBits = 0x0011111111111111;

  // Returns the lowest bit of each of a word's statuses that is one of these.
  template <int... kStatuses>
  LEVEE_HD static uint64_t Among(uint64_t word) {
    const auto agree = [word](int status, int bit) { return (status >> bit & 1) != 0 ? word >> bit : ~(word >> bit); };
    return ((agree(kStatuses, 0) & agree(kStatuses, 1) & agree(kStatuses, 2) & agree(kStatuses, 3)) | ...) &
           kLowestBits;
  }

  // Moves the lowest bits of a word's statuses together.
  LEVEE_HD static uint32_t Gathered(uint64_t bits) {
    const auto half = [](uint32_t eight) { return ((eight | eight >> 3) & 0x03030303) * 0x01041040 >> 24; };
    bits &= kLowestBits;
    return half(static_cast<uint32_t>(bits)) | half(static_cast<uint32_t>(bits >> 32)) << 8;
  }
};

}  // namespace levee::ecal
