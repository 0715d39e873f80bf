// Raw events to sorted lists of digis, and errors. On a GPU, one block unpacks one event.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/digis.h"
#include "kernels/ecal/errors.h"
#include "kernels/ecal/unpack/crc16.h"
#include "kernels/ecal/unpack/crc32c.h"
#include "kernels/ecal/unpack/event_state.h"
#include "kernels/ecal/unpack/tower_index.h"
#include "kernels/reduce/scan.h"

namespace levee::ecal {

struct Unpack {
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerProcessor = 2;
  static constexpr int kMostThreads = 1024;  // WideUnpack has so many.
  // The first threads follow the chains of trailers and of tower headers, while the others sum the CRCs.
  static constexpr uint32_t kWalkers = kWidestWarp;
  static_assert(kDccs <= kWalkers);
  static constexpr uint32_t kRankWords = BitSet<kSlots>::kWords;

  // A warp judges the records of one fragment in runs of as many as it has threads.
  struct Run {
    uint8_t fragment;
    uint8_t number;
  };

  struct Shared {
    EventState state;
    ErrorRecord framing_fault;
    uint32_t crc32c;
    std::array<TowerIndex, kDccs> towers;
    std::array<Run, kDccs * CeilDiv(TowerIndex::kMaxRecords, kNarrowestWarp)> runs;
    uint32_t run_count;
    // Each word of state.ranks has this many digis before it, which gives a digi its row.
    std::array<uint32_t, kRankWords> digis_before;
    reduce::ScanShared<kMostThreads> scan;
  };

  DigiList digis;
  const Wiring* wiring;
  InputKind input;
  ErrorLog errors;
  Span<uint64_t> demand;
  Calibrated calibrated;  // Both parts count as calibrated if nothing is to be fitted.
  // Each event gets its count of digis to fit here. The memory may be that of digis.offsets.
  Span<uint32_t> fitted_digis;
  Span<uint32_t> accepted;  // An event gets 1 here if it is to be fitted, and else 0.
  bool flags_calibration;

  void RunOnCpu() const;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t event = thread.block();
    const Words words = digis.WordsOf(event);
    if (!Frame(thread, shared, event)) return;
    IndexFragments(thread, shared, words);

    HeldDigis held;
    MarkDigis(thread, shared, words, held);
    const uint32_t count = CountDigis(thread, shared);
    Report(thread, shared, event, count);
    PlaceDigis(thread, shared, words, held, digis.RefsOf(event));
  }

  // An event that cannot be unpacked has one error and no digis.
  LEVEE_HD void Reject(size_t event, const ErrorRecord& fault) const {
    errors.Of(event).Append(fault, fault.fed - static_cast<int>(kFirstFed));
    digis.offsets[event] = 0;
    fitted_digis.Store(event, 0);
    accepted.Store(event, 0);
  }

  // The records about the whole event take the first places of the log, so that no storm of other errors can push them
  // out. This gives their number.
  LEVEE_HD uint32_t LeadingRecords(size_t event, const EventState& state, uint32_t count) const {
    const bool uncalibrated = MissingConditions(digis.events[event], input, state, calibrated).kind != ErrorKind{};
    return (count > digis.RefsOf(event).size() ? 1 : 0) + (uncalibrated ? 1 : 0);
  }

  LEVEE_HD void Accept(size_t event, const EventState& state, uint32_t count, uint32_t fragment_errors) const {
    const auto capacity = static_cast<uint32_t>(digis.RefsOf(event).size());
    const EventLog log = errors.Of(event);
    const ErrorRecord missing = MissingConditions(digis.events[event], input, state, calibrated);
    const bool fitted = missing.kind == ErrorKind{};
    if (!fitted) log.Append(missing);
    if (count > capacity) log.Append({.kind = EcalError::kDigisOverflow, .value = count, .limit = capacity});
    log.SetCount(log.count() + fragment_errors);
    digis.offsets[event] = Min(count, capacity);
    fitted_digis.Store(event, fitted ? Min(count, capacity) : 0);
    accepted.Store(event, fitted ? 1 : 0);
    AtomicMax(demand[0], count);
    if (flags_calibration && IsCalibrationTrigger(digis.WordsOf(event), state)) log.SetFlag(kCalibrationFlag);
  }

 private:
  // A digi's row is known only when all ranks are marked. Until then a thread holds on to the digis of its first runs,
  // and it finds any later ones a second time.
  static constexpr uint32_t kHeldDigis = 32;
  using HeldDigis = std::array<DigiRef, kHeldDigis>;

  struct Judged {
    Verdict verdict;
    uint32_t tower;
    uint32_t word;  // The record starts at this word of the event.

    // The rank is kNoCrystal unless the record is a digi.
    LEVEE_HD DigiRef ref() const { return {word, verdict.faulty() ? kNoCrystal : verdict.rank}; }
  };

  template <class Thread, class T>
  LEVEE_HD static void Fill(const Thread& thread, T& object, uint32_t value) {
    auto* words = reinterpret_cast<uint32_t*>(&object);
    for (uint32_t i = thread.index(); i < sizeof object / sizeof value; i += Thread::kThreads) words[i] = value;
  }

  // One warp follows the trailers while others sum the CRC32C. Returns false if the event is rejected.
  template <class Thread>
  LEVEE_HD bool Frame(const Thread& thread, Shared& shared, uint32_t event) const {
    Payload payload = OpenEvent(digis.events[event], input);
    Fill(thread, shared.state, 0);
    Fill(thread, shared.towers, UINT32_MAX);
    if (thread.index() == 0) {
      shared.framing_fault = payload.fault;
      shared.crc32c = UINT32_MAX;
      shared.run_count = 0;
    }
    thread.SyncBlock();
    if (thread.warp() == 0) LocateFragmentsInWarp(thread, payload, shared.state, shared.framing_fault);
    if (thread.index() >= kWalkers && payload.has_crc32c) {
      uint32_t share =
          crc32c::InterleavedSum<Thread::kThreads - kWalkers>::Share(thread, payload.words, thread.index() - kWalkers);
      for (uint32_t step = 1; step < Thread::kWarp; step *= 2)
        share ^= thread.Shuffle(share, thread.rank_in_warp() ^ step);
      if (thread.rank_in_warp() == 0) AtomicXor(shared.crc32c, share);
    }
    thread.SyncBlock();
    payload.fault = shared.framing_fault;
    payload.CheckCrc32c(shared.crc32c);
    if (payload.broken() && thread.index() == 0) Reject(event, payload.fault);
    return !payload.broken();
  }

  // A thread walks each fragment, which is a chain of dependent loads. A group of others sums its CRC16 meanwhile.
  template <class Thread>
  LEVEE_HD void IndexFragments(const Thread& thread, Shared& shared, Words event) const {
    constexpr int kGroup = Thread::kThreads / kWalkers;
    static_assert(kWalkers + kDccs * kGroup <= Thread::kThreads);
    if (thread.index() < kDccs) {
      FragmentState& fragment = shared.state.fragments[thread.index()];
      TowerIndex::Builder builder{shared.towers[thread.index()]};
      if (fragment.words > 0) FragmentWalk<TowerIndex::Builder>(fragment.In(event), thread.index() + 1, builder).Run();
      builder.Finish();
      AtomicAdd(fragment.errors, builder.errors);
      const uint32_t runs = CeilDiv(builder.records, Thread::kWarp);
      const uint32_t first = AtomicAdd(shared.run_count, runs);
      for (uint32_t run = 0; run < runs; ++run)
        shared.runs[first + run] = {static_cast<uint8_t>(thread.index()), static_cast<uint8_t>(run)};
    } else if (thread.index() >= kWalkers) {
      const uint32_t index = (thread.index() - kWalkers) / kGroup;
      FragmentState& fragment = shared.state.fragments[Min(index, kDccs - 1)];
      const bool present = index < kDccs && fragment.words > 0;
      const bool summed = present && !fragment.too_long();
      const uint32_t crc = GroupFragmentCrc16<kGroup>(thread, summed ? fragment.In(event) : Words());
      if (present && thread.index() % kGroup == kGroup - 1)
        fragment.CheckTrailer(event, summed ? crc : fragment.StoredCrc16(event));
    }
    thread.SyncBlock();
  }

  // Every thread of a warp calls this. Its verdict is empty if it has no record that counts.
  template <class Thread>
  LEVEE_HD Judged JudgeRun(const Thread& thread, const Shared& shared, Words event, Run run) const {
    const FragmentState& fragment = shared.state.fragments[run.fragment];
    const TowerIndex& towers = shared.towers[run.fragment];
    // LocateFragments has made sure that the fragment lies within the event.
    const Words words(event.data() + fragment.first_word, fragment.words);
    const uint32_t rank = thread.rank_in_warp();
    const uint32_t record = run.number * Thread::kWarp + rank;
    // The threads past the last record repeat it, which spares the others a branch.
    const TowerIndex::Place place = towers.Find(Min(record, towers.records() - 1));
    const TowerBlock block{
        .dcc = run.fragment + 1U, .tower = place.tower, .header = place.header, .sparse = towers.sparse()};
    const Verdict verdict = Judge(words, block, place.in_tower, *wiring);

    // A faulty record can end its tower. The run's first tower may have begun before the run, so the threads also check
    // one of those earlier records each.
    TowerBlock first_block = block;
    first_block.header = thread.Shuffle(place.header, 0);
    const bool ended_before = rank < thread.Shuffle(place.in_tower, 0) && block.sparse &&
                              CheckSparseId(words, first_block, rank) != ErrorKind{};
    bool counts = record < towers.records();
    if (thread.Ballot(ended_before || verdict.ends_tower()) != 0) {
      const bool first_has_ended = thread.Ballot(ended_before) != 0;
      const uint64_t enders = thread.Ballot(verdict.ends_tower()) & LowerRanks(thread);
      counts =
          counts && enders >> (rank - Min(place.in_tower, rank)) == 0 && !(first_has_ended && place.in_tower >= rank);
    }
    return {counts ? verdict : Verdict{}, place.tower, fragment.first_word + block.RecordAt(place.in_tower)};
  }

  template <class Thread>
  LEVEE_HD void MarkDigis(const Thread& thread, Shared& shared, Words event, HeldDigis& held) const {
    constexpr uint32_t kWarps = Thread::kThreads / Thread::kWarp;
    for (uint32_t run = thread.warp(); run < shared.run_count; run += kWarps) {
      const Judged judged = JudgeRun(thread, shared, event, shared.runs[run]);
      if (judged.verdict.faulty()) shared.state.fragments[shared.runs[run].fragment].NoteFaultyRecord(judged.tower);
      if (judged.verdict.is_digi()) shared.state.ranks.Set(judged.verdict.rank);
      if (run / kWarps < kHeldDigis) held[run / kWarps] = judged.ref();
    }
    thread.SyncBlock();
  }

  template <class Thread>
  LEVEE_HD void PlaceDigis(const Thread& thread, const Shared& shared, Words event, const HeldDigis& held,
                           Span<DigiRef> refs) const {
    constexpr uint32_t kWarps = Thread::kThreads / Thread::kWarp;
    constexpr uint32_t kAtOnce = 4;  // So many digis are fetched together, so that their delays overlap.
    const auto place = [&](const DigiRef& ref) {
      if (ref.rank != kNoCrystal) refs.Store(PlaceOf(shared, ref.rank), ref);
    };
    const uint32_t own_runs = (shared.run_count + kWarps - 1 - thread.warp()) / kWarps;
    for (uint32_t first = 0; first < Min(own_runs, kHeldDigis); first += kAtOnce) {
      std::array<DigiRef, kAtOnce> some;
      LEVEE_UNROLL
      for (uint32_t i = 0; i < kAtOnce; ++i) some[i] = first + i < own_runs ? held[first + i] : DigiRef{0, kNoCrystal};
      LEVEE_UNROLL
      for (uint32_t i = 0; i < kAtOnce; ++i) place(some[i]);
    }
    static_assert(kHeldDigis % kAtOnce == 0);
    for (uint32_t run = kHeldDigis * kWarps + thread.warp(); run < shared.run_count; run += kWarps)
      place(JudgeRun(thread, shared, event, shared.runs[run]).ref());
  }

  template <class Thread>
  LEVEE_HD static uint32_t CountDigis(const Thread& thread, Shared& shared) {
    constexpr uint32_t kShare = CeilDiv(kRankWords, Thread::kThreads) | 1;  // An odd share avoids bank conflicts.
    const uint32_t first = thread.index() * kShare;
    const uint32_t end = Min(first + kShare, kRankWords);
    uint32_t count = 0;
    for (uint32_t word = first; word < end; ++word) count += PopCount32(shared.state.ranks.words[word]);
    const reduce::Prefix prefix = reduce::BlockScan(thread, shared.scan, count);
    count = prefix.before;
    for (uint32_t word = first; word < end; ++word) {
      shared.digis_before[word] = count;
      count += PopCount32(shared.state.ranks.words[word]);
    }
    thread.SyncBlock();
    return prefix.total;
  }

  LEVEE_HD static uint32_t PlaceOf(const Shared& shared, uint32_t rank) {
    constexpr uint32_t kBits = BitSet<kSlots>::kBits;
    const uint32_t lower = shared.state.ranks.words[rank / kBits] & ((1U << rank % kBits) - 1);
    return shared.digis_before[rank / kBits] + PopCount32(lower);
  }

  // A thread reports on each fragment.
  template <class Thread>
  LEVEE_HD void Report(const Thread& thread, Shared& shared, uint32_t event, uint32_t count) const {
    const uint32_t index = thread.index();
    if (index >= kWalkers) return;
    const auto faults_of = [&](uint32_t i) { return i < kDccs ? shared.state.fragments[i].errors : 0; };
    const uint32_t faults = faults_of(index);
    // Each warp scans all fragments, which needs no barrier.
    reduce::Prefix prefix{0, 0};
    for (uint32_t warp = 0; warp < kWalkers / Thread::kWarp; ++warp) {
      const reduce::Prefix part = reduce::WarpScan(thread, faults_of(warp * Thread::kWarp + thread.rank_in_warp()));
      if (warp == thread.warp()) prefix.before = prefix.total + part.before;
      prefix.total += part.total;
    }
    if (index == 0) Accept(event, shared.state, count, prefix.total);
    if (faults == 0) return;
    FragmentReport(digis.WordsOf(event), shared.state.fragments[index], index + 1, *wiring, errors.Of(event),
                   prefix.before + LeadingRecords(event, shared.state, count))
        .Write();
  }
};

// A few events cannot fill a GPU, so each gets a whole processor and is done sooner.
struct WideUnpack : Unpack {
  static constexpr int kThreads = kMostThreads;
  static constexpr int kBlocksPerProcessor = 1;
  static constexpr size_t kMaxEvents = 4;
};

}  // namespace levee::ecal
