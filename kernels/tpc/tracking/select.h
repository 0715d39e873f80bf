// Each point goes to the heaviest candidate that uses it. A candidate that is left with enough is a sector track.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/follow.h"

namespace levee::tpc {

LEVEE_HD bool Wins(const Workspace& work, uint32_t candidate, uint32_t point) {
  return work.owners[point] == kNone &&
         work.claims[point] == ClaimOf(Round::kCandidates, work.candidates[candidate].weight, candidate);
}

// Cuts a candidate down to its best stretch of rows. The points of other tracks within it stay, as shared ones.
struct SelectCandidates {
  Workspace work;
  Pass pass;

  LEVEE_HD size_t count() const { return SectorItems(*work.demand, work.room.candidates).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    constexpr int kOwn = 4, kForeign = -3, kMissing = -1;
    const uint32_t slot = SectorItems(*work.demand, work.room.candidates)[item].slot;
    if (slot == kNone || work.candidates[slot].hits_at == kNone) return;
    Candidate& candidate = work.candidates[slot];
    int best = 0, score = 0, start = 0;
    uint32_t own = 0, best_own = 0;
    for (int row = candidate.first_row, last = candidate.last_row; row <= last; ++row) {
      if (score <= 0) score = 0, own = 0, start = row;
      const uint32_t point = work.candidate_hits[candidate.hits_at + row];
      const bool wins = point != kNone && Wins(work, slot, point);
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

  Workspace work;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t sector = thread.block(), room = work.room.sector_tracks;
    TrackingDemand& demand = *work.demand;
    const uint32_t first = sector * work.room.candidates + demand.begin[sector];
    const uint32_t candidates = demand.end[sector] - demand.begin[sector], before = demand.sector_tracks[sector];
    thread.SyncBlock();
    const uint32_t wanted = reduce::PlaceInBlock(
        thread, shared, candidates, before, [&](uint32_t i) { return work.candidates[first + i].selected ? 1U : 0U; },
        [&](uint32_t i, uint32_t offset, uint32_t) {
          if (offset < room) work.sector_tracks[sector * room + offset].candidate = first + i;
        });
    if (thread.index() != 0) return;
    demand.sector_tracks[sector] = wanted;
    demand.begin[sector] = Min(before, room);
    demand.end[sector] = Min(wanted, room);
  }
};

// Fills in the new sector tracks, which take their points out of later searches.
struct OwnPoints {
  Workspace work;

  LEVEE_HD size_t count() const { return SectorItems(*work.demand, work.room.sector_tracks).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const uint32_t slot = SectorItems(*work.demand, work.room.sector_tracks)[item].slot;
    if (slot == kNone) return;
    const uint32_t number = work.sector_tracks[slot].candidate;
    const Candidate& candidate = work.candidates[number];
    const uint64_t claim = ClaimOf(Round::kCandidates, candidate.weight, number);
    SectorTrack track{
        .candidate = number, .hits_at = candidate.hits_at, .rows = {candidate.first_row, candidate.last_row}};
    for (int row = candidate.first_row; row <= candidate.last_row; ++row) {
      const uint32_t point = work.candidate_hits[candidate.hits_at + row];
      if (point == kNone) continue;
      ++track.hits;
      // Only the winner of a point looks at its owner, so no two threads meet here.
      if (work.claims[point] == claim && work.owners[point] == kNone) work.owners[point] = slot;
    }
    const Position last = work.PositionOf(work.points[work.candidate_hits[track.hits_at + candidate.last_row]], 0);
    track.reach2 = Square(last.x) + Square(last.y);
    work.sector_tracks[slot] = track;
  }
};

// Makes the sector tracks of all passes the items of the next kernels.
struct TurnToSectorTracks {
  Workspace work;

  LEVEE_HD size_t count() const { return kSectors; }
  LEVEE_HD void operator()(uint32_t sector) const {
    work.demand->begin[sector] = 0;
    work.demand->end[sector] = Min(work.demand->sector_tracks[sector], work.room.sector_tracks);
  }
};

}  // namespace levee::tpc
