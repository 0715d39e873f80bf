// One crystal's record, and the checks that decide whether it becomes a digi.
#pragma once

#include <cstdint>

#include "kernels/ecal/conditions/conditions.h"
#include "kernels/ecal/errors.h"
#include "kernels/ecal/frd.h"

namespace levee::ecal {

inline constexpr uint32_t kRecordWords = 3;
inline constexpr uint32_t kRecordBytes = kRecordWords * kWordBytes;

LEVEE_HD constexpr uint32_t AdcOf(uint32_t sample) { return sample & 0xFFF; }
LEVEE_HD constexpr uint32_t GainIdOf(uint32_t sample) { return sample >> 12; }

// A record names its strip and crystal in its first word.
struct CrystalId {
  uint32_t strip;
  uint32_t xtal;

  LEVEE_HD static constexpr CrystalId In(uint64_t word) { return {Bits(word, 0, 2), Bits(word, 4, 6)}; }
  // Returns the place of record `index` in a tower that is read out in full.
  LEVEE_HD static constexpr CrystalId Dense(uint32_t index) { return {index / kStrips + 1, index % kStrips + 1}; }

  LEVEE_HD constexpr bool InRange() const { return strip - 1 < kStrips && xtal - 1 < kStrips; }
  // The number has two decimal digits, which also sort as the readout does.
  LEVEE_HD constexpr uint32_t number() const { return 10 * strip + xtal; }
};

struct Record {
  uint64_t first;
  uint64_t second;
  uint64_t third;

  // The record is all zeros if it does not lie within `words`.
  LEVEE_HD static Record At(Words words, size_t position) {
    if (position + kRecordWords > words.size()) return {};
    return {words[position], words[position + 1], words[position + 2]};
  }

  LEVEE_HD CrystalId id() const { return CrystalId::In(first); }

  // A sample has 14 bits: the gain id above the ADC count.
  LEVEE_HD uint32_t Sample(int index) const {
    const uint64_t word = index < 3 ? first : index < 7 ? second : third;
    return static_cast<uint32_t>(word >> (index + 1) % 4 * 16) & 0x3FFF;
  }

  // This is true of nearly every record, and then no gain rule can fail.
  LEVEE_HD bool AllAtHighestGain() const {
    constexpr uint64_t kGainIds = 0x3000300030003000;
    constexpr uint64_t kHighest = 0x1000100010001000;
    return (((first ^ kHighest) & kGainIds << 16) | ((second ^ kHighest) & kGainIds) |
            ((third ^ kHighest) & kGainIds >> 16)) == 0;
  }
};

// A verdict says what became of a record: a digi, an error, or nothing at all where the endcap has no crystal.
struct Verdict {
  uint32_t rank = kNoCrystal;  // The rank names the crystal that the record is, or should be, about.
  ErrorKind error{};
  uint32_t value = 0;

  LEVEE_HD bool faulty() const { return error != ErrorKind{}; }
  LEVEE_HD bool is_digi() const { return !faulty() && rank != kNoCrystal; }
  LEVEE_HD bool ends_tower() const { return error == EcalError::kCrystalRange || error == EcalError::kCrystalOrder; }
};

// After a switch to a lower gain, the electronics keep that gain for at least this many samples.
inline constexpr int kGainHoldSamples = 5;
// An in-time pulse starts at this sample, so CMS's unpacker takes an earlier gain id 0 for corruption.
inline constexpr int kFirstPulseSample = 3;

// Saturation holds one value for five samples, and cannot start before the pulse.
LEVEE_HD bool LooksSaturated(const Record& record, int first_zero) {
  bool flat = first_zero >= kFirstPulseSample;
  for (int i = first_zero + 1; i < Min(first_zero + kGainHoldSamples, kSamples); ++i) {
    flat = flat && record.Sample(i) == record.Sample(first_zero);
  }
  return flat;
}

LEVEE_HD Verdict CheckGains(const Record& record, uint32_t rank) {
  if (record.AllAtHighestGain()) return {rank};
  Verdict verdict{rank};
  uint32_t previous = 0;
  int held = 0;  // This many samples in a row had the previous gain.
  LEVEE_NO_UNROLL
  for (int i = 0; i < kSamples; ++i) {
    const uint32_t gain = GainIdOf(record.Sample(i));
    const auto sample = static_cast<uint32_t>(i);
    if (gain == 0) return LooksSaturated(record, i) ? Verdict{rank} : Verdict{rank, EcalError::kGainZero, sample};
    if (gain < previous && held < kGainHoldSamples && !verdict.faulty())
      verdict = {rank, EcalError::kGainSwitch, sample};
    held = gain == previous ? held + 1 : 1;
    previous = gain;
  }
  return verdict;
}

// This describes a tower block whose header was in order.
struct TowerBlock {
  uint32_t dcc;
  uint32_t tower;
  uint32_t header;  // The block's header is this word of the fragment.
  uint32_t records;
  bool sparse;

  LEVEE_HD uint32_t RecordAt(uint32_t index) const { return header + 1 + kRecordWords * index; }
};

// Returns the error that the id of a sparse tower's record gives, if any.
LEVEE_HD ErrorKind CheckSparseId(Words fragment, const TowerBlock& block, uint32_t index) {
  const CrystalId id = CrystalId::In(fragment.Load(block.RecordAt(index)));
  // A DCC header lies before every tower, so the first record has words in front of it too.
  const CrystalId previous = CrystalId::In(fragment.Load(block.RecordAt(index) - kRecordWords));
  const ErrorKind of_order = index == 0 || id.number() > previous.number() ? ErrorKind{} : EcalError::kCrystalOrder;
  return id.InRange() ? of_order : EcalError::kCrystalRange;
}

// Judges one record by itself. It counts only if no earlier record ended the tower.
LEVEE_HD Verdict Judge(Words fragment, const TowerBlock& block, uint32_t index, const Wiring& wiring) {
  const Record record = Record::At(fragment, block.RecordAt(index));
  if (block.sparse) {
    const ErrorKind error = CheckSparseId(fragment, block, index);
    if (error != ErrorKind{}) return {.error = error};
  }
  const CrystalId id = block.sparse ? record.id() : CrystalId::Dense(index);
  const uint32_t rank = wiring.rank[Channel{block.dcc, block.tower, id.strip, id.xtal}.slot()];
  if (record.id().number() != id.number()) return {rank, EcalError::kCrystalId, record.id().number()};
  return rank == kNoCrystal ? Verdict{} : CheckGains(record, rank);
}

// Calls visit(index, verdict) for each record of a tower that counts.
template <class Visit>
LEVEE_HD void ForEachRecord(Words fragment, const TowerBlock& block, const Wiring& wiring, Visit visit) {
  for (uint32_t index = 0; index < block.records; ++index) {
    const Verdict verdict = Judge(fragment, block, index, wiring);
    visit(index, verdict);
    if (verdict.ends_tower()) return;
  }
}

}  // namespace levee::ecal
