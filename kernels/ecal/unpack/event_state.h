// The steps of unpacking one event that are the same for a block of GPU threads and for a CPU core.
//
// A first pass only counts errors, and marks the rank of each digi in a bitmap, which sorts them by DetId. The few
// fragments with errors are then walked again to write records, each to a place that the counts fix.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/errors.h"
#include "kernels/ecal/unpack/fragment_walk.h"
#include "kernels/errors/error_kinds.h"
#include "kernels/guard/error_log.h"

namespace levee::ecal {

enum class InputKind : uint8_t { kFrd, kFragments };

inline constexpr uint64_t kMaxEventBytes = 16 << 20;

template <uint32_t kSize>
struct BitSet {
  static constexpr uint32_t kBits = 8 * sizeof(uint32_t);
  static constexpr uint32_t kWords = CeilDiv(kSize, kBits);

  std::array<uint32_t, kWords> words;

  // Returns whether the bit was set before.
  LEVEE_HD bool Set(uint32_t index) {
    const uint32_t bit = 1U << index % kBits;
    return (AtomicOr(words[index / kBits], bit) & bit) != 0;
  }
  LEVEE_HD bool Has(uint32_t index) const { return (words[index / kBits] >> index % kBits & 1) != 0; }
};

struct FragmentState {
  uint32_t first_word;  // The fragment starts at this word of the event.
  uint32_t words;       // The length is 0 if the event lacks this FED.
  uint32_t crc16;       // The computed CRC16 is kept for the error record.
  uint32_t errors;
  BitSet<kTowers + 1> faulty_towers;  // Only the towers that are marked here are read again for the report.

  LEVEE_HD Words In(Words event) const { return event.Sub(first_word, words); }
  LEVEE_HD uint32_t StoredCrc16(Words event) const { return Bits(event.Load(first_word + words - 1), 16, 31); }

  // A fragment that is too long has an error already, and its CRC16 would keep one warp busy for all its length.
  LEVEE_HD bool too_long() const { return words > kMaxFragmentWords; }

  LEVEE_HD uint64_t LinkErrors(Words event) const { return event.Load(first_word + words - 1) & kLinkErrorBits; }

  LEVEE_HD void CheckTrailer(Words event, uint32_t computed_crc16) {
    crc16 = computed_crc16;
    if (crc16 != StoredCrc16(event)) AtomicAdd(errors, 1);
    if (LinkErrors(event) != 0) AtomicAdd(errors, 1);
  }
  LEVEE_HD void NoteFaultyRecord(uint32_t tower) {
    AtomicAdd(errors, 1);
    faulty_towers.Set(tower);
  }
};

// The state of an event starts as all zeros.
struct EventState {
  std::array<FragmentState, kDccs> fragments;
  BitSet<kFedIdLimit> feds;
  BitSet<kSlots> ranks;
};

// This holds an event's payload, or the fault that leaves it without one.
struct Payload {
  Words words;
  uint32_t first_word = 0;  // The payload starts at this word of the event.
  bool has_crc32c = false;
  uint32_t crc32c = 0;  // The event's header claims this CRC32C.
  ErrorRecord fault;

  LEVEE_HD bool broken() const { return fault.kind != ErrorKind{}; }

  // A wrong CRC explains any fault of the framing, so it takes that fault's place.
  LEVEE_HD void CheckCrc32c(uint32_t computed) {
    if (has_crc32c && computed != crc32c) fault = {.kind = EcalError::kFrdCrc32c, .value = computed, .limit = crc32c};
  }
};

LEVEE_HD Payload OpenEvent(Span<const std::byte> event, InputKind input) {
  const auto refuse = [](ErrorKind kind, size_t value, size_t limit) {
    return Payload{.fault = {.kind = kind, .value = static_cast<int64_t>(value), .limit = static_cast<int64_t>(limit)}};
  };
  if (event.size() > kMaxEventBytes) return refuse(ErrorKind::kEventTooLarge, event.size(), kMaxEventBytes);
  Payload payload;
  if (input == InputKind::kFrd) {
    if (event.size() < sizeof(FrdEventHeader)) return refuse(EcalError::kFrdSize, sizeof(FrdEventHeader), event.size());
    const FrdEventHeader header = event.As<const FrdEventHeader>().Load(0);
    if (!header.known_version()) return refuse(EcalError::kFrdVersion, header.version, 0);
    const size_t announced = sizeof header + header.payload_bytes;
    if (announced != event.size()) return refuse(EcalError::kFrdSize, announced, event.size());
    payload = {.first_word = sizeof header / kWordBytes, .has_crc32c = true, .crc32c = header.crc32c};
    event = event.Sub(sizeof header);
  }
  if (event.size() % kWordBytes != 0) return refuse(EcalError::kPayloadSize, event.size(), 0);
  payload.words = event.As<const uint64_t>();
  return payload;
}

LEVEE_HD void NoteFragment(const Payload& payload, EventState& state, uint32_t fed, uint32_t first, uint32_t words) {
  if (!IsEcalFed(fed)) return;
  state.fragments[fed - kFirstFed].first_word = payload.first_word + first;
  state.fragments[fed - kFirstFed].words = words;
}

// Notes where ECAL's fragments lie, or sets `fault`.
LEVEE_HD void LocateFragments(const Payload& payload, EventState& state, ErrorRecord& fault) {
  FindFragments(payload.words, {state.feds.words.data(), state.feds.words.size()}, fault,
                [&](uint32_t fed, uint32_t first, uint32_t words) { NoteFragment(payload, state, fed, first, words); });
}

// Does the same in a warp. The chain of trailers is followed with the least work, and then each thread checks one
// fragment. If anything is amiss, one thread starts again to find the first fault.
template <class Thread>
LEVEE_HD void LocateFragmentsInWarp(const Thread& thread, const Payload& payload, EventState& state,
                                    ErrorRecord& fault) {
  bool intact = true;
  for (auto end = static_cast<uint32_t>(payload.words.size()); intact && end > 0;) {
    uint32_t own_end = 0;
    for (uint32_t rank = 0; rank < Thread::kWarp && end > 0; ++rank) {
      if (rank == thread.rank_in_warp()) own_end = end;
      end -= Min(FragmentWordsOf(payload.words[end - 1]), end);
    }
    if (own_end > 0) {
      const uint64_t trailer = payload.words[own_end - 1];
      const uint32_t words = FragmentWordsOf(trailer);
      const uint64_t header = words >= 2 && words <= own_end ? payload.words[own_end - words] : 0;
      intact = MarkerOf(trailer) == kFedTrailerMarker && MarkerOf(header) == kFedHeaderMarker &&
               !state.feds.Set(FedIdOf(header));
      if (intact) NoteFragment(payload, state, FedIdOf(header), own_end - words, words);
    }
    intact = thread.Ballot(!intact) == 0;
  }
  if (intact) return;
  thread.SyncWarp();
  if (thread.rank_in_warp() != 0) return;
  for (uint32_t& word : state.feds.words) word = 0;
  LocateFragments(payload, state, fault);
}

// Returns the record for an event of real data that would get built-in constants, or else an empty one. Bare fragments
// have their run in each DCC header; they count as simulated if any says so, since one header may be damaged.
LEVEE_HD ErrorRecord MissingConditions(Span<const std::byte> event, InputKind input, const EventState& state,
                                       Calibrated calibrated) {
  if (calibrated.everywhere()) return {};
  uint32_t run = input == InputKind::kFrd ? event.As<const FrdEventHeader>().Load(0).run : 0;
  uint32_t lacking_dcc = 0;
  for (uint32_t dcc = kDccs; dcc >= 1 && run != kSimulatedRun; --dcc) {
    const FragmentState& fragment = state.fragments[dcc - 1];
    if (fragment.words == 0) continue;
    if (input == InputKind::kFragments) run = Bits(event.As<const uint64_t>().Load(fragment.first_word + 1), 32, 55);
    if (!(IsBarrelDcc(dcc) ? calibrated.barrel : calibrated.endcap)) lacking_dcc = dcc;
  }
  if (run == kSimulatedRun || lacking_dcc == 0) return {};
  const uint32_t fed = calibrated.barrel ? kFirstFed - 1 + lacking_dcc : 0;
  return {.kind = ErrorKind::kNoConditions, .fed = static_cast<uint16_t>(fed), .value = run};
}

// The pipeline has this flag second among its event_flags.
inline constexpr int kCalibrationFlag = 1;

// Says whether any of ECAL's fragments belongs to a calibration trigger, such as a pulse of the laser.
LEVEE_HD bool IsCalibrationTrigger(Words event, const EventState& state) {
  bool found = false;
  for (uint32_t dcc = 1; dcc <= kDccs; ++dcc)
    found |= DccHeader(state.fragments[dcc - 1].In(event), dcc).trigger_type() == kCalibrationTrigger;
  return found;
}

// Writes the records of one fragment's errors, from `place` on.
class FragmentReport {
 public:
  LEVEE_HD FragmentReport(Words event, const FragmentState& state, uint32_t dcc, const Wiring& wiring,
                          const EventLog& log, uint32_t place)
      : event_(event), state_(state), wiring_(wiring), log_(log), dcc_(dcc), place_(place) {}

  LEVEE_HD void Write() {
    if (state_.crc16 != state_.StoredCrc16(event_)) {
      Fault({.kind = EcalError::kCrc16,
             .fed = fed(),
             .offset = (int64_t{state_.words} - 1) * kWordBytes,
             .value = state_.crc16,
             .limit = state_.StoredCrc16(event_)});
    }
    if (const uint64_t bits = state_.LinkErrors(event_); bits != 0) {
      Fault({.kind = EcalError::kLinkError,
             .fed = fed(),
             .offset = (int64_t{state_.words} - 1) * kWordBytes,
             .value = static_cast<int64_t>(bits)});
    }
    FragmentWalk<FragmentReport>(state_.In(event_), dcc_, *this).Run();
  }

  LEVEE_HD void Fault(const ErrorRecord& record) { log_.Put(place_++, record, static_cast<int>(dcc_) - 1); }

  LEVEE_HD void Tower(const TowerBlock& block) {
    if (!state_.faulty_towers.Has(block.tower)) return;
    const Words fragment = state_.In(event_);
    ForEachRecord(fragment, block, wiring_, [&](uint32_t index, const Verdict& verdict) {
      if (!verdict.faulty()) return;
      const CrystalId id = block.sparse ? CrystalId::In(fragment.Load(block.RecordAt(index))) : CrystalId::Dense(index);
      Fault({.kind = verdict.error,
             .fed = fed(),
             .tower = static_cast<uint8_t>(block.tower),
             .strip = static_cast<uint8_t>(id.strip),
             .crystal = static_cast<uint8_t>(id.xtal),
             .detid = verdict.rank == kNoCrystal ? 0 : wiring_.channels[verdict.rank].detid,
             .offset = int64_t{block.RecordAt(index)} * kWordBytes,
             .value = verdict.value});
    });
  }

 private:
  LEVEE_HD uint16_t fed() const { return static_cast<uint16_t>(kFirstFed - 1 + dcc_); }

  Words event_;
  const FragmentState& state_;
  const Wiring& wiring_;
  EventLog log_;
  uint32_t dcc_;
  uint32_t place_;
};

}  // namespace levee::ecal
