// Reports what the tracker had to drop.
#pragma once

#include <cstdint>

#include "kernels/reduce/place.h"
#include "kernels/tpc/errors.h"
#include "kernels/tpc/tracking/tracker.h"

namespace levee::tpc {

// Logs the overflows and the failed fits. It runs as one block.
struct ReportTracks {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  static constexpr uint32_t kSectorBuffers = kMergedTracks - kSectorSeeds;
  static constexpr uint32_t kFrameBuffers = kTrackingBuffers - kMergedTracks;
  static constexpr uint32_t kUses = kSectorRows + kSectorBuffers * kSectors + kFrameBuffers;

  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<const SectorTrack> sector_tracks;
  Span<const Track> all_tracks;
  FrameLog report;

  // A Use is the demand on one buffer at one place.
  struct Use {
    uint32_t buffer, demand, capacity;
    int16_t sector = -1, row = -1;
  };

  LEVEE_HD Use UseAt(uint32_t i) const {
    if (i < kSectorRows) {
      return {kRowSeeds, demand->row_seeds[i], capacity.row_seeds, static_cast<int16_t>(i / kRows),
              static_cast<int16_t>(i % kRows)};
    }
    const uint32_t buffer = kSectorSeeds + (i - kSectorRows) / kSectors;
    const auto sector = static_cast<int16_t>((i - kSectorRows) % kSectors);
    if (buffer == kSectorSeeds) return {buffer, demand->sector_seeds[sector], capacity.sector_seeds, sector};
    if (buffer == kCandidates) return {buffer, demand->candidates[sector], capacity.candidates, sector};
    if (buffer == kCandidateHits) return {buffer, demand->candidate_hits[sector], capacity.candidate_hits, sector};
    if (buffer == kSectorTracks) return {buffer, demand->sector_tracks[sector], capacity.sector_tracks, sector};
    if (buffer == kPieces) return {buffer, demand->pieces[sector], capacity.pieces, sector};
    return sector == 0 ? Use{kMergedTracks, demand->tracks, capacity.tracks}
                       : Use{kMergedHits, demand->track_hits, capacity.track_hits};
  }

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const EventLog log = report.log();
    const Span<const Track> tracks = all_tracks.Sub(0, Min(demand->tracks, capacity.tracks));
    const auto count = static_cast<uint32_t>(demand->failed_fits > 0 ? tracks.size() : 0);
    uint32_t records = reduce::PlaceInBlock(
        thread, shared, kUses, log.count(),
        [&](uint32_t i) {
          const Use use = UseAt(i);
          if (use.demand > 0) AtomicMax(report.demand[use.buffer], use.demand);
          return use.demand > use.capacity ? 1U : 0U;
        },
        [&](uint32_t i, uint32_t place, uint32_t) {
          const Use use = UseAt(i);
          const auto kind = static_cast<ErrorKind>(static_cast<uint32_t>(TpcError::kRowSeedsOverflow) + use.buffer);
          log.Put(place,
                  {.kind = kind, .sector = use.sector, .row = use.row, .value = use.demand, .limit = use.capacity},
                  use.sector);
        });
    records = reduce::PlaceInBlock(
        thread, shared, count, records,
        [&](uint32_t i) { return tracks[i].outcome == FitOutcome::kNotFinite ? 1U : 0U; },
        [&](uint32_t i, uint32_t place, uint32_t) {
          const Track& track = tracks[i];
          log.Put(place,
                  {.kind = TpcError::kTrackNotFinite,
                   .sector = track.sector,
                   .row = track.row,
                   .value = sector_tracks[track.head].merged_hits},
                  track.sector);
        });
    if (thread.index() != 0) return;
    log.SetCount(records);
    if (demand->crowded_legs == 0) return;
    log.Append({.kind = TpcError::kTooManyCurlers, .value = demand->crowded_legs, .limit = capacity.nearby_legs});
  }
};

}  // namespace levee::tpc
