// Reports what the tracker had to drop, and writes the tables.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/reduce/place.h"
#include "kernels/tpc/errors.h"
#include "kernels/tpc/tracking/tracker.h"

namespace levee::tpc {

// Logs the overflows and the failed fits, and gives each track its rows in the tables. It runs as one block.
struct FinishTracks {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  static constexpr uint32_t kSectorBuffers = kMergedTracks - kSectorSeeds;
  static constexpr uint32_t kFrameBuffers = kTrackingBuffers - kMergedTracks;
  static constexpr uint32_t kUses = kSectorRows + kSectorBuffers * kSectors + kFrameBuffers;

  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<const SectorTrack> sector_tracks;
  Span<Track> all_tracks;
  Span<uint32_t> track_offsets, hit_offsets;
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
    const Span<Track> tracks = all_tracks.Sub(0, Min(demand->tracks, capacity.tracks));
    const auto count = static_cast<uint32_t>(tracks.size());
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
    const uint32_t rows = reduce::PlaceInBlock(
        thread, shared, count, 0, [&](uint32_t i) { return Min(tracks[i].hits, 1); },
        [&](uint32_t i, uint32_t offset, uint32_t) { tracks[i].row_out = offset; });
    const uint32_t hits = reduce::PlaceInBlock(
        thread, shared, count, 0, [&](uint32_t i) { return tracks[i].hits; },
        [&](uint32_t i, uint32_t offset, uint32_t) { tracks[i].hits_out = offset; });
    if (thread.index() != 0) return;
    log.SetCount(records);
    track_offsets[1] = track_offsets[0] + rows;
    hit_offsets[1] = hit_offsets[0] + hits;
  }
};

struct WriteTracks {
  FrameTracks tracks;
  TrackColumns columns;

  LEVEE_HD size_t count() const { return tracks.count(); }
  LEVEE_HD void operator()(uint32_t number) const {
    const Track& track = tracks.tracks[number];
    if (track.hits == 0) return;
    const TrackState& state = track.state;
    const size_t row = columns.track_offsets[0] + track.row_out;
    const std::array<float, TrackColumns::kReals> reals{SectorAngle(track.sector),
                                                        state.x,
                                                        state.y,
                                                        state.z,
                                                        state.sin_phi,
                                                        state.tan_lambda,
                                                        state.q_over_pt,
                                                        track.t0,
                                                        track.chi2,
                                                        Sqrt(state.yy),
                                                        Sqrt(state.zz),
                                                        Sqrt(state.ss),
                                                        Sqrt(state.tt),
                                                        Sqrt(state.qq)};
    for (int i = 0; i < TrackColumns::kReals; ++i) columns.reals[i].Store(row, reals[i]);
    columns.track.Store(row, track.row_out);
    columns.n_clusters.Store(row, track.hits);
  }
};

// A warp takes a track. The table lists hits from the outside in.
struct WriteTrackHits {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  FrameTracks tracks;
  TrackColumns columns;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    constexpr uint32_t kWarps = Thread::kThreads / Thread::kWarp;
    const uint64_t lower_ranks = LowerRanks(thread);
    for (uint32_t number = thread.block() * kWarps + thread.warp(); number < tracks.count();
         number += thread.blocks() * kWarps) {
      const Track& track = tracks.tracks[number];
      const Span<const uint32_t> hits = tracks.HitsOf(number);
      size_t end = size_t{columns.hit_offsets[0]} + track.hits_out + track.hits;
      for (size_t first = 0; first < hits.size(); first += Thread::kWarp) {
        const uint32_t hit = hits.Load(first + thread.rank_in_warp(), kNone);
        const uint64_t kept = thread.Ballot(hit != kNone);
        if (hit != kNone) {
          const size_t row = end - 1 - PopCount(kept & lower_ranks);
          columns.hit_track.Store(row, track.row_out);
          columns.hit_cluster.Store(row, hit);
        }
        end -= PopCount(kept);
      }
    }
  }
};

}  // namespace levee::tpc
