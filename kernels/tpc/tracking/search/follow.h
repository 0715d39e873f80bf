// A Kalman filter follows tracks within a sector. Seeds go outwards. Of those that end on the same point one is kept,
// as a candidate, and goes back inwards with a good estimate to pick its hits.
#pragma once

#include <cstdint>

#include "kernels/reduce/place.h"
#include "kernels/tpc/tracking/model/collision_time.h"
#include "kernels/tpc/tracking/model/moving_track.h"
#include "kernels/tpc/tracking/search/seeds.h"

namespace levee::tpc {

// The greatest claim on a point wins, whichever arrives first. From its high bits down, a claim holds its round, its
// weight and its inverted slot. So a later round beats all earlier ones, and the lowest slot wins a tie.
enum class Round : uint8_t { kSeedEnds = 1, kCandidates = 2 };
LEVEE_HD uint64_t ClaimOf(Round round, uint32_t weight, uint32_t slot) {
  constexpr int kSlotBits = 32;
  constexpr int kWeightBits = 28;  // A weight is at most 64 for each of the 152 rows, which takes 14 bits.
  return uint64_t{static_cast<uint8_t>(round)} << (kWeightBits + kSlotBits) | uint64_t{weight} << kSlotBits | ~slot;
}

struct Match {
  uint32_t point = kNone;
  float chi2 = 0;
};

// Updates a track that has reached the row with the point that fits it best, if any does. The window is small, so all
// its points get the correction of the place where the track meets the row.
LEVEE_HD Match TakeBestPoint(const PointGrid& grid, MovingTrack& track, const RowInfo& row) {
  // The search window allows for a cluster with this variance, up to a limit. Both values were tuned on
  // simulated frames.
  constexpr float kWideClusterCm2 = 0.05F;
  constexpr float kWidestWindowCm = 2.5F;
  // No track in the TPC gets this far in z from its anchor. The bound is no cut on physics: it keeps a state that has
  // run wild from overflowing the integer in PointMeasurer::TimeAt.
  constexpr float kMaxZCm = 4 * kDriftLength;
  if (!(Abs(track.state.z) < kMaxZCm)) return {};
  const PointMeasurer measure(grid, track, row);
  const Estimate predicted = track.state.estimate();
  const float window = Min(
      kWidestWindowCm, Sqrt(grid.settings.follow_chi2 * (Abs(predicted.var_z) + measure.angle_z() + kWideClusterCm2)));
  const int32_t one_end = measure.TimeAt(predicted.z - window), other_end = measure.TimeAt(predicted.z + window);
  Match best{kNone, grid.settings.follow_chi2};
  Estimate taken{};
  ForEachInWindow(grid, row, Min(one_end, other_end), Max(one_end, other_end), [&](uint32_t i, const Point& point) {
    if (!(Abs(point.y + track.shift.y - predicted.y) < kWidestWindowCm)) return;
    const Estimate measured = measure(point);
    const float chi2 = predicted.Chi2To(measured);
    if (!(chi2 < best.chi2)) return;
    best = {i, chi2};
    taken = measured;
  });
  if (best.point != kNone) track.state.Update(taken);
  return best;
}

// Returns what a hit adds to the weight of its track.
LEVEE_HD uint32_t WeightOf(const Match& match) {
  // A perfect hit counts four times as much as the worst. The three values were tuned on simulated frames.
  constexpr uint32_t kPerfectHit = 64;
  constexpr float kCostOfChi2 = 3, kMaxChi2 = 16;
  return kPerfectHit - static_cast<uint32_t>(kCostOfChi2 * Min(kMaxChi2, Abs(match.chi2)));
}

// A row without a hit counts against a track only if the track passes this far inside the row's ends. The margin was
// tuned on simulated frames.
inline constexpr float kEdgeMarginCm = 0.5F;

// Goes on from `row` in steps of `direction`, until the track turns back, leaves the sector or runs out of hits.
// Calls on_hit(row, match) after each update.
template <class Grid, class OnHit>
LEVEE_HD void FollowInSector(const Grid& grid, MovingTrack& track, int row, int direction, OnHit on_hit) {
  // The momentum and the field change slowly, so their effects are worked out afresh only once in so many rows.
  constexpr uint32_t kRowsPerMaterialUpdate = 8;
  // The correction changes slowly too, and is interpolated over so many rows. That loses no hits on simulated frames.
  constexpr uint32_t kRowsPerMapRead = 4;
  // A track that is predicted this far beyond the last pad of a row has left the sector.
  constexpr float kMaxBeyondPadsCm = 1;
  // Misses add to a penalty and hits take from it, so that stray hits cannot carry a lost track along. Both amounts
  // were tuned on simulated frames.
  constexpr uint32_t kMissPenalty = 2, kHitRelief = 3;
  Material material;
  float bend = 0;
  Position trend{};
  uint32_t penalty = 0;
  for (uint32_t step = 0; row >= 0 && row < kRows; row += direction, ++step) {
    const RowInfo& info = grid.rows[SectorRow(track.sector, row)];
    if (step % kRowsPerMaterialUpdate == 0) {
      material = grid.MaterialFor(track.state);
      bend = track.BendingIn(grid).bend;
    }
    if constexpr (Grid::kNeedsCollisionTime) {
      if (step % kRowsPerMapRead == 0) {
        const int far_row = Min(Max(row + direction * static_cast<int>(kRowsPerMapRead - 1), 0), kRows - 1);
        trend = track.TrendTowards(grid, grid.rows[SectorRow(track.sector, far_row)], trend);
      }
      track.ShiftTo(info, trend);
    }
    if (!track.state.MoveTo(info.x + track.shift.x, bend, material)) return;
    const float beyond_pads = Abs(track.measured_y()) - info.half_width;
    if (beyond_pads > kMaxBeyondPadsCm) return;
    const Match match = TakeBestPoint(grid, track, info);
    if (match.point != kNone) {
      on_hit(row, match);
      penalty -= Min(penalty, kHitRelief);
    } else if (beyond_pads < -kEdgeMarginCm && (penalty += kMissPenalty) > kMissPenalty * grid.settings.max_gap_rows) {
      return;
    }
  }
}

// Returns the anchor of the seed whose chain starts at this point. A chain has at least two links.
template <class Grid>
LEVEE_HD Anchor AnchorOfSeed(const Grid& grid, const Links& links, uint32_t start) {
  if constexpr (!Grid::kNeedsCollisionTime) return {grid.points[start].time};
  constexpr int kMaxLinks = 8;  // So many give the slope well enough to find the beam line to about 2 cm.
  uint32_t end = start;
  for (int link = 0; link < kMaxLinks; ++link) {
    const uint32_t next = links.Next(end);
    if (next == kNone) break;
    end = next;
  }
  return GuessAnchorFromChord(grid, grid.points[start], grid.points[end]);
}

// Follows the chain that starts at this point, and then goes on outwards. The seed's `point` is kNone if it fails.
template <class Grid>
LEVEE_HD Seed FollowSeed(const Grid& grid, const Links& links, int sector, uint32_t start) {
  // A seed is fitted to its first points, and dropped if too few fit, or if it finds too few in all. The three counts
  // were tuned on simulated frames.
  constexpr int kMaxChainPoints = 6;
  constexpr int kMinChainPoints = 3;
  constexpr int kMinHits = 5;

  // A seed has at least two links, and the link below its start is one more, though not mutual.
  uint32_t at = start;
  const uint32_t second = links.up[at], third = links.up[second];
  MovingTrack track{{{}, AnchorOfSeed(grid, links, start)}, sector};
  const auto position = [&](uint32_t point) { return CorrectedPosition(grid, grid.points[point], track.anchor); };
  track.state = TrackState::Through(position(at), position(second), position(third), grid.bend());
  // Three close points say nothing of the curvature, so start along their chord. The chord has the direction
  // that the circle has half way along it.
  track.state.sin_phi += 0.5F * track.state.q_over_pt * grid.bend() * (position(third).x - track.state.x);
  track.state.q_over_pt = 0;

  uint32_t last = kNone, weight = 0;
  int fitted = 0;
  for (; fitted < kMaxChainPoints && at != kNone; ++fitted, at = links.Next(at)) {
    const Point point = grid.points[at];
    if (!track.ReachInSector(grid, point, {})) break;
    const Estimate measured = track.Measure(grid, point);
    const Match match{at, track.state.estimate().Chi2To(measured)};
    if (!(match.chi2 < grid.settings.follow_chi2)) break;
    track.state.Update(measured);
    weight += WeightOf(match);
    last = at;
  }
  if (fitted < kMinChainPoints) return {.point = kNone};

  TrackState at_last = track.state;
  const int chain_end = grid.points[last].row;
  int hits = fitted;
  FollowInSector(grid, track, chain_end + 1, 1, [&](int, const Match& match) {
    weight += WeightOf(match);
    last = match.point;
    at_last = track.state;
    ++hits;
  });
  if (hits < kMinHits || !at_last.finite()) return {.point = kNone};
  return {{at_last, track.anchor}, last, weight};
}

// Follows a seed back inwards from its outermost point. Calls on_hit(row, match) for each point that it picks.
template <class Grid, class OnHit>
LEVEE_HD void FollowInwards(const Grid& grid, const Seed& seed, int sector, OnHit on_hit) {
  // The state is about to meet the points that it was made from, so its errors are doubled.
  constexpr float kReturnInflation = 4;
  const Point last = grid.points[seed.point];
  MovingTrack track{seed.outer, sector, ShiftOf(grid, last, seed.outer.anchor)};
  track.state.Widen(kReturnInflation);
  FollowInSector(grid, track, last.row, -1, on_hit);
}

template <class Grid>
struct FollowSeeds {
  static constexpr int kBlocksPerProcessor = Grid::kBlocksPerProcessor;

  Grid grid;
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Links links;
  Span<Seed> seeds;
  Span<uint64_t> claims;

  LEVEE_HD size_t count() const { return SectorItems(*demand, capacity.sector_seeds).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const auto [sector, slot] = SectorItems(*demand, capacity.sector_seeds)[item];
    if (slot == kNone) return;
    const Seed seed = FollowSeed(grid, links, sector, seeds[slot].point);
    seeds[slot] = seed;
    if (seed.point != kNone) AtomicMax(claims[seed.point], ClaimOf(Round::kSeedEnds, seed.weight, slot));
  }
};

// Gives each winning seed a candidate and slots for its hits. A block takes a sector.
struct PlaceCandidates {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  TrackingCapacities capacity;
  TrackingDemand* demand;
  Span<const Point> points;
  Span<const uint64_t> claims;
  Span<Seed> seeds;
  Span<Candidate> candidates;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t sector = thread.block();

    const uint32_t seed_count = demand->end[sector], first_seed = sector * capacity.sector_seeds;
    const uint32_t before = demand->candidates[sector], hits_before = demand->candidate_hits[sector];
    const Span<Candidate> own_candidates = candidates.Sub(size_t{sector} * capacity.candidates, capacity.candidates);
    thread.SyncBlock();

    const auto slots_of = [&](uint32_t i) -> uint32_t {
      const Seed& seed = seeds[first_seed + i];
      if (seed.point == kNone) return 0;
      const bool won = claims[seed.point] == ClaimOf(Round::kSeedEnds, seed.weight, first_seed + i);
      return won ? points[seed.point].row + 1 : 0;
    };
    // Both buffers are counted over all the seeds, so that each demand is true even if the other buffer is full.
    const uint32_t hits = reduce::PlaceInBlock(
        thread, shared, seed_count, hits_before, slots_of, [&](uint32_t i, uint32_t offset, uint32_t slots) {
          const bool fits = offset + slots <= capacity.candidate_hits;
          seeds[first_seed + i].hits_at = fits ? sector * capacity.candidate_hits + offset : kNone;
        });
    const uint32_t wanted = reduce::PlaceInBlock(
        thread, shared, seed_count, before, [&](uint32_t i) { return Min(slots_of(i), 1); },
        [&](uint32_t i, uint32_t offset, uint32_t) {
          own_candidates.Store(offset, {first_seed + i, seeds[first_seed + i].hits_at});
        });
    if (thread.index() != 0) return;
    demand->candidates[sector] = wanted;
    demand->candidate_hits[sector] = hits;
    demand->begin[sector] = Min(before, capacity.candidates);
    demand->end[sector] = Min(wanted, capacity.candidates);
  }
};

template <class Grid>
struct FollowCandidates {
  static constexpr int kBlocksPerProcessor = Grid::kBlocksPerProcessor;

  Grid grid;
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<const Seed> seeds;
  Span<const uint32_t> owners;
  Span<Candidate> candidates;
  Span<uint32_t> candidate_hits;
  Span<uint64_t> claims;

  LEVEE_HD size_t count() const { return SectorItems(*demand, capacity.candidates).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const auto [sector, slot] = SectorItems(*demand, capacity.candidates)[item];
    if (slot == kNone || candidates[slot].hits_at == kNone) return;
    Candidate candidate = candidates[slot];
    const Seed& seed = seeds[candidate.seed];
    candidate.first_row = candidate.last_row = grid.points[seed.point].row;
    const Span<uint32_t> hits = candidate_hits.Sub(candidate.hits_at, candidate.last_row + 1);
    for (uint32_t& hit : hits) hit = kNone;

    FollowInwards(grid, seed, sector, [&](int row, const Match& match) {
      hits[row] = match.point;
      candidate.first_row = row;
      if (owners[match.point] == kNone) candidate.weight += WeightOf(match);
    });
    for (const uint32_t hit : hits.Sub(candidate.first_row)) {
      if (hit != kNone) AtomicMax(claims[hit], ClaimOf(Round::kCandidates, candidate.weight, slot));
    }
    candidates[slot] = candidate;
  }
};

}  // namespace levee::tpc
