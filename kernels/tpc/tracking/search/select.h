// Each point goes to the heaviest candidate that uses it. A candidate that is left with enough is a sector track.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/search/follow.h"

namespace levee::tpc {

// A row adds this much to a candidate's score with a point of its own, with another track's, and with none. The three
// scores were tuned on simulated frames.
enum class RowScore : int8_t { kOwn = 4, kForeign = -3, kMissing = -1 };

struct BestStretch {
  int first_row, last_row;
  bool selected;
};

// Finds the stretch of rows with the highest sum of score_of(row), by Kadane's algorithm for the maximum subarray.
template <class ScoreOf>
LEVEE_HD BestStretch BestStretchOf(int first_row, int last_row, const Pass& pass, ScoreOf score_of) {
  // A stretch is selected only if its foreign and missing points leave it at least one part in so many of what its own
  // points score. This share was tuned on simulated frames.
  constexpr int kScoreShareDivisor = 2;
  BestStretch stretch{first_row, last_row, false};
  int best = 0, score = 0, start = 0;
  uint32_t own = 0, best_own = 0;
  for (int row = first_row; row <= last_row; ++row) {
    if (score <= 0) score = 0, own = 0, start = row;
    const RowScore of_row = score_of(row);
    score += static_cast<int>(of_row);
    own += of_row == RowScore::kOwn ? 1 : 0;
    if (score <= best) continue;
    best = score;
    best_own = own;
    stretch.first_row = start;
    stretch.last_row = row;
  }
  const int own_score = static_cast<int>(RowScore::kOwn) * static_cast<int>(best_own);
  stretch.selected = best_own >= pass.least_hits && kScoreShareDivisor * best >= own_score;
  return stretch;
}

// Scores a row for the candidate that made this claim. Only the winner of a point looks at the point's owner.
LEVEE_HD RowScore ScoreOfRow(uint32_t point, uint64_t claim, Span<const uint64_t> claims, Span<const uint32_t> owners) {
  if (point == kNone) return RowScore::kMissing;
  return claims[point] == claim && owners.Load(point, kNone) == kNone ? RowScore::kOwn : RowScore::kForeign;
}

// Cuts a candidate down to its best stretch of rows. The points of other tracks within it stay, as shared ones.
struct SelectCandidates {
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<const uint64_t> claims;
  Span<const uint32_t> owners, candidate_hits;
  Span<Candidate> candidates;
  Pass pass;

  LEVEE_HD size_t count() const { return SectorItems(*demand, capacity.candidates).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const uint32_t slot = SectorItems(*demand, capacity.candidates)[item].slot;
    if (slot == kNone || candidates[slot].hits_at == kNone) return;
    Candidate& candidate = candidates[slot];
    const uint64_t claim = ClaimOf(Round::kCandidates, candidate.weight, slot);
    const BestStretch stretch = BestStretchOf(candidate.first_row, candidate.last_row, pass, [&](int row) {
      return ScoreOfRow(candidate_hits[candidate.hits_at + row], claim, claims, owners);
    });
    candidate.first_row = stretch.first_row;
    candidate.last_row = stretch.last_row;
    candidate.selected = stretch.selected;
  }
};

// Gives each selected candidate the slot of a sector track. A block takes a sector.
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

// Fills in the new sector tracks, which take their points out of later searches. A warp takes a track.
struct OwnPoints {
  PointGrid grid;
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<const Candidate> candidates;
  Span<const uint32_t> candidate_hits;
  Span<const uint64_t> claims;
  Span<uint32_t> owners;
  Span<SectorTrack> sector_tracks;

  LEVEE_HD SectorItems items() const { return {*demand, capacity.sector_tracks}; }
  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, SectorItems::Item item) const {
    const uint32_t slot = item.slot;
    if (slot == kNone) return;
    const uint32_t number = sector_tracks[slot].candidate;
    const Candidate& candidate = candidates[number];
    const uint64_t claim = ClaimOf(Round::kCandidates, candidate.weight, number);
    SectorTrack track{
        .candidate = number, .hits_at = candidate.hits_at, .rows = {candidate.first_row, candidate.last_row}};
    for (uint32_t first = candidate.first_row; first <= candidate.last_row; first += Thread::kWarp) {
      const uint32_t row = first + thread.rank_in_warp();
      const uint32_t point = row <= candidate.last_row ? candidate_hits[candidate.hits_at + row] : kNone;
      track.hits += PopCount(thread.Ballot(point != kNone));
      // Only the winner of a point looks at its owner, so no two threads meet here.
      if (point != kNone && claims[point] == claim && owners[point] == kNone) owners[point] = slot;
    }
    if (thread.rank_in_warp() != 0) return;
    const Position last = grid.MeasuredPosition(grid.points[candidate_hits[track.hits_at + candidate.last_row]], 0);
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
