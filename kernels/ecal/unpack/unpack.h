// Raw events to sorted lists of digis, and errors. On a GPU, one block unpacks one event.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/digis.h"
#include "kernels/ecal/errors.h"
#include "kernels/ecal/unpack/crc16.h"
#include "kernels/ecal/unpack/crc32c.h"
#include "kernels/ecal/unpack/event_state.h"
#include "kernels/reduce/scan.h"

namespace levee::ecal {

// One thread lists a fragment's tower blocks here, so that each thread of a warp can then take a record.
class TowerIndex {
 public:
  // Takes the towers from a FragmentWalk.
  struct Builder {
    TowerIndex& index;
    uint32_t errors = 0;
    uint32_t towers = 0;
    uint32_t records = 0;

    LEVEE_HD void Fault(const ErrorRecord& /*record*/) { ++errors; }
    LEVEE_HD void Tower(const TowerBlock& block) {
      index.entries_[towers++] = block.header << kRecordBits | records;
      records += block.records;
    }
    LEVEE_HD void Finish() {
      index.towers_ = static_cast<uint16_t>(towers);
      index.records_ = static_cast<uint16_t>(records);
    }
  };

  struct Place {
    uint32_t header;  // The header of the record's tower is this word of the fragment.
    uint32_t in_tower;
  };

  LEVEE_HD uint32_t records() const { return records_; }
  // The index must hold at least one record.
  LEVEE_HD Place Find(uint32_t record) const {
    const auto first_record = [this](uint32_t tower) { return entries_[tower] & ((1U << kRecordBits) - 1); };
    const uint32_t tower = reduce::SegmentOf(record, towers_, first_record);
    return {entries_[tower] >> kRecordBits, record - first_record(tower)};
  }

 private:
  static constexpr int kRecordBits = 11;
  static_assert(kTowers * (kTowerCrystals + 1) < 1U << kRecordBits);
  static_assert(kMaxEventBytes / kWordBytes << kRecordBits <= uint64_t{1} << 32);

  std::array<uint32_t, kTowers> entries_;
  uint16_t towers_;
  uint16_t records_;
};

struct Unpack {
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerProcessor = 2;
  static constexpr uint32_t kRankWords = BitSet<kSlots>::kWords;

  struct Shared {
    EventState state;
    ErrorRecord framing_fault;
    uint32_t crc32c;
    crc32c::Tables crc_tables;
    std::array<TowerIndex, kDccs> towers;
    // Each word of state.ranks has this many digis before it, which gives a digi its row.
    std::array<uint32_t, kRankWords> digis_before;
    reduce::ScanShared<kThreads> scan;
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

    ForEachVerdict(thread, shared, words,
                   [&](FragmentState& fragment, uint32_t tower, uint32_t, const Verdict& verdict) {
                     if (verdict.is_digi()) shared.state.ranks.Set(verdict.rank);
                     if (verdict.faulty()) fragment.NoteFaultyRecord(tower);
                   });
    thread.SyncBlock();
    const uint32_t count = CountDigis(thread, shared);
    Report(thread, shared, event, count);

    const Span<DigiRef> refs = digis.RefsOf(event);
    ForEachVerdict(thread, shared, words,
                   [&](FragmentState& fragment, uint32_t, uint32_t word, const Verdict& verdict) {
                     if (verdict.is_digi())
                       refs.Store(PlaceOf(shared, verdict.rank), {fragment.first_word + word, verdict.rank});
                   });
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
  // One thread follows the trailers while the others sum the CRC32C. Returns false if the event is rejected.
  template <class Thread>
  LEVEE_HD bool Frame(const Thread& thread, Shared& shared, uint32_t event) const {
    const Span<uint32_t> state = Span<EventState>(&shared.state, 1).As<uint32_t>();
    ForEachInBlock(thread, state.size(), [&](size_t i) { state[i] = 0; });
    Payload payload = OpenEvent(digis.events[event], input);
    if (payload.has_crc32c) crc32c::FillTables(thread, shared.crc_tables);
    if (thread.index() == 0) {
      shared.framing_fault = payload.fault;
      shared.crc32c = UINT32_MAX;
    }
    thread.SyncBlock();
    if (thread.index() == 0) LocateFragments(payload, shared.state, shared.framing_fault);
    if (payload.has_crc32c) {
      uint32_t share = crc32c::Share(thread, shared.crc_tables, payload.words);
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

  // A thread walks each fragment, which is a chain of dependent loads. The other warps sum the CRC16s meanwhile.
  template <class Thread>
  LEVEE_HD void IndexFragments(const Thread& thread, Shared& shared, Words event) const {
    constexpr uint32_t kWalkingWarps = CeilDiv(kDccs, Thread::kWarp);
    constexpr uint32_t kSummingWarps = Thread::kThreads / Thread::kWarp - kWalkingWarps;
    if (thread.index() < kDccs) {
      FragmentState& fragment = shared.state.fragments[thread.index()];
      TowerIndex::Builder builder{shared.towers[thread.index()]};
      if (fragment.words > 0) FragmentWalk<TowerIndex::Builder>(fragment.In(event), thread.index() + 1, builder).Run();
      builder.Finish();
      AtomicAdd(fragment.errors, builder.errors);
    } else if (thread.warp() >= kWalkingWarps) {
      for (uint32_t index = thread.warp() - kWalkingWarps; index < kDccs; index += kSummingWarps) {
        FragmentState& fragment = shared.state.fragments[index];
        if (fragment.words == 0) continue;
        const uint32_t crc =
            fragment.too_long() ? fragment.StoredCrc16(event) : WarpFragmentCrc16(thread, fragment.In(event));
        if (thread.rank_in_warp() == Thread::kWarp - 1) fragment.CheckTrailer(event, crc);
      }
    }
    thread.SyncBlock();
  }

  // Calls visit(fragment, tower, word, verdict) for each record that counts: a warp a fragment, a thread a record.
  template <class Thread, class Visit>
  LEVEE_HD void ForEachVerdict(const Thread& thread, Shared& shared, Words event, Visit visit) const {
    for (uint32_t index = thread.warp(); index < kDccs; index += Thread::kThreads / Thread::kWarp) {
      FragmentState& fragment = shared.state.fragments[index];
      const TowerIndex& towers = shared.towers[index];
      const Words words = fragment.In(event);
      TowerBlock block{.dcc = index + 1, .sparse = DccHeader(words, index + 1).sparse()};
      // A tower that a faulty record ended is carried here from the previous round's last thread.
      uint32_t ended_tower = 0;
      for (uint32_t first = 0; first < towers.records(); first += Thread::kWarp) {
        const uint32_t record = first + thread.rank_in_warp();
        const bool present = record < towers.records();
        const auto [header, in_tower] = towers.Find(record);
        block.header = header;
        block.tower = BlockHeader{words.Load(header)}.channel();
        const Verdict verdict = present ? Judge(words, block, in_tower, *wiring) : Verdict{};

        const uint32_t first_rank = thread.rank_in_warp() - Min(in_tower, thread.rank_in_warp());
        const uint64_t enders = (thread.Ballot(verdict.ends_tower()) & LowerRanks(thread)) >> first_rank;
        const bool ended = enders != 0 || block.tower == ended_tower;
        if (!ended) visit(fragment, block.tower, block.RecordAt(in_tower), verdict);
        ended_tower = thread.Shuffle(ended || verdict.ends_tower() ? block.tower : 0, Thread::kWarp - 1);
      }
    }
  }

  template <class Thread>
  LEVEE_HD static uint32_t CountDigis(const Thread& thread, Shared& shared) {
    constexpr uint32_t kShare = CeilDiv(kRankWords, Thread::kThreads) | 1;  // An odd share avoids bank conflicts.
    const uint32_t first = thread.index() * kShare;
    const uint32_t end = Min(first + kShare, kRankWords);
    uint32_t count = 0;
    for (uint32_t word = first; word < end; ++word) count += PopCount(shared.state.ranks.words[word]);
    const reduce::Prefix prefix = reduce::BlockScan(thread, shared.scan, count);
    count = prefix.before;
    for (uint32_t word = first; word < end; ++word) {
      shared.digis_before[word] = count;
      count += PopCount(shared.state.ranks.words[word]);
    }
    thread.SyncBlock();
    return prefix.total;
  }

  LEVEE_HD static uint32_t PlaceOf(const Shared& shared, uint32_t rank) {
    constexpr uint32_t kBits = BitSet<kSlots>::kBits;
    const uint32_t lower = shared.state.ranks.words[rank / kBits] & ((1U << rank % kBits) - 1);
    return shared.digis_before[rank / kBits] + PopCount(lower);
  }

  // The last warps report, since they have the fewest fragments to place.
  template <class Thread>
  LEVEE_HD void Report(const Thread& thread, Shared& shared, uint32_t event, uint32_t count) const {
    const uint32_t index = thread.index() - (Thread::kThreads - kWidestWarp);
    const uint32_t faults = index < kDccs ? shared.state.fragments[index].errors : 0;
    const reduce::Prefix prefix = reduce::BlockScan(thread, shared.scan, faults);
    if (thread.index() == 0) Accept(event, shared.state, count, prefix.total);
    if (faults == 0) return;
    FragmentReport(digis.WordsOf(event), shared.state.fragments[index], index + 1, *wiring, errors.Of(event),
                   prefix.before + LeadingRecords(event, shared.state, count))
        .Write();
  }
};

}  // namespace levee::ecal
