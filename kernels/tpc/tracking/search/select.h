// Each point goes to the heaviest candidate that uses it. A candidate that is left with enough is a sector track.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/search/follow.h"

namespace levee::tpc {

// Cuts a candidate down to its best stretch of rows. The points of other tracks within it stay, as shared ones.
struct SelectCandidates {
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<const uint64_t> claims;
  Span<const uint32_t> owners, candidate_hits;
  Span<Candidate> candidates;
  Pass pass;

  LEVEE_HD size_t count() const { return SectorItems(*demand, capacity.candidates).count(); }
  LEVEE_HD bool Wins(uint32_t candidate, uint32_t point) const {
    return owners[point] == kNone &&
           claims[point] == ClaimOf(Round::kCandidates, candidates[candidate].weight, candidate);
  }

  // The stretch with the highest score is found by Kadane's algorithm for the maximum subarray.
  LEVEE_HD void operator()(uint32_t item) const {
    // A row scores this much with a point of its own, with another track's, and with none. They are tuned.
    constexpr int kOwn = 4, kForeign = -3, kMissing = -1;
    const uint32_t slot = SectorItems(*demand, capacity.candidates)[item].slot;
    if (slot == kNone || candidates[slot].hits_at == kNone) return;
    Candidate& candidate = candidates[slot];
    int best = 0, score = 0, start = 0;
    uint32_t own = 0, best_own = 0;
    for (int row = candidate.first_row, last = candidate.last_row; row <= last; ++row) {
      if (score <= 0) score = 0, own = 0, start = row;
      const uint32_t point = candidate_hits[candidate.hits_at + row];
      const bool wins = point != kNone && Wins(slot, point);
      score += wins ? kOwn : point != kNone ? kForeign : kMissing;
      own += wins ? 1 : 0;
      if (score <= best) continue;
      best = score;
      best_own = own;
      candidate.first_row = start;
      candidate.last_row = row;
    }
    candidate.selected = best_own >= pass.least_hits && 2 * best >= kOwn * static_cast<int>(best_own);
  }
};

// A block for each sector.
struct PlaceSectorTracks {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  TrackingCapacities capacity;
  TrackingDemand* demand;
  Span<const Candidate> candidates;
  Span<SectorTrack> sector_tracks;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t sector = thread.block(), most = capacity.sector_tracks;
    const uint32_t first = sector * capacity.candidates + demand->begin[sector];
    const uint32_t count = demand->end[sector] - demand->begin[sector], before = demand->sector_tracks[sector];
    thread.SyncBlock();
    const uint32_t wanted = reduce::PlaceInBlock(
        thread, shared, count, before, [&](uint32_t i) { return candidates[first + i].selected ? 1U : 0U; },
        [&](uint32_t i, uint32_t offset, uint32_t) {
          if (offset < most) sector_tracks[sector * most + offset].candidate = first + i;
        });
    if (thread.index() != 0) return;
    demand->sector_tracks[sector] = wanted;
    demand->begin[sector] = Min(before, most);
    demand->end[sector] = Min(wanted, most);
  }
};

// Fills in the new sector tracks, which take their points out of later searches.
struct OwnPoints {
  PointGrid grid;
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<const Candidate> candidates;
  Span<const uint32_t> candidate_hits;
  Span<const uint64_t> claims;
  Span<uint32_t> owners;
  Span<SectorTrack> sector_tracks;

  LEVEE_HD size_t count() const { return SectorItems(*demand, capacity.sector_tracks).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const uint32_t slot = SectorItems(*demand, capacity.sector_tracks)[item].slot;
    if (slot == kNone) return;
    const uint32_t number = sector_tracks[slot].candidate;
    const Candidate& candidate = candidates[number];
    const uint64_t claim = ClaimOf(Round::kCandidates, candidate.weight, number);
    SectorTrack track{
        .candidate = number, .hits_at = candidate.hits_at, .rows = {candidate.first_row, candidate.last_row}};
    for (int row = candidate.first_row; row <= candidate.last_row; ++row) {
      const uint32_t point = candidate_hits[candidate.hits_at + row];
      if (point == kNone) continue;
      ++track.hits;
      // Only the winner of a point looks at its owner, so no two threads meet here.
      if (claims[point] == claim && owners[point] == kNone) owners[point] = slot;
    }
    const Position last = grid.PositionOf(grid.points[candidate_hits[track.hits_at + candidate.last_row]], 0);
    track.reach2 = Square(last.x) + Square(last.y);
    sector_tracks[slot] = track;
  }
};

// Makes the sector tracks of all passes the items of the next kernels.
struct TurnToSectorTracks {
  TrackingCapacities capacity;
  TrackingDemand* demand;

  LEVEE_HD size_t count() const { return kSectors; }
  LEVEE_HD void operator()(uint32_t sector) const {
    demand->begin[sector] = 0;
    demand->end[sector] = Min(demand->sector_tracks[sector], capacity.sector_tracks);
  }
};

}  // namespace levee::tpc
