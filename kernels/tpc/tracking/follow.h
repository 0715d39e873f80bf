// Kalman following within a sector. Seeds go outwards. Of those that end on the same point one is kept, as a
// candidate, and goes back inwards with a good estimate to pick its hits.
#pragma once

#include <cstdint>

#include "kernels/reduce/place.h"
#include "kernels/tpc/tracking/seeds.h"

namespace levee::tpc {

// The greatest claim on a point wins, whichever arrives first. Those of a later round beat all earlier ones.
enum class Round : uint8_t { kSeedEnds = 1, kCandidates = 2 };
LEVEE_HD uint64_t ClaimOf(Round round, uint32_t weight, uint32_t slot) {
  return uint64_t{static_cast<uint8_t>(round)} << 60 | uint64_t{weight} << 32 | ~slot;
}

struct Match {
  uint32_t point = kNone;
  float chi2 = 0;
};

// Updates a track that is at the row's x with the point that fits it best, if any does.
LEVEE_HD Match TakeBestPoint(const Workspace& work, Anchored& track, int sector, const RowInfo& row) {
  constexpr float kWidestWindow = 2.5F;
  constexpr float kWideCluster = 0.05F;  // A variance.
  if (!(Abs(track.state.z) < 4 * kDriftLength)) return {};
  const Gauge gauge(work, track, sector, row);
  const Estimate predicted = track.state.estimate();
  const float window =
      Min(kWidestWindow, Sqrt(work.settings.follow_chi2 * (Abs(predicted.var_z) + gauge.angle_z() + kWideCluster)));
  const int32_t one_end = gauge.TimeAt(predicted.z - window), other_end = gauge.TimeAt(predicted.z + window);
  Match best{kNone, work.settings.follow_chi2};
  Estimate taken{};
  ForEachInWindow(work, row, Min(one_end, other_end), Max(one_end, other_end), [&](uint32_t i, const Point& point) {
    if (!(Abs(point.y - predicted.y) < kWidestWindow)) return;
    const Estimate measured = gauge(point);
    const float chi2 = predicted.Chi2To(measured);
    if (!(chi2 < best.chi2)) return;
    best = {i, chi2};
    taken = measured;
  });
  if (best.point != kNone) track.state.Update(taken);
  return best;
}

// What a hit adds to the weight of its track.
LEVEE_HD uint32_t WeightOf(const Match& match) { return 64 - static_cast<uint32_t>(3 * Min(16.0F, Abs(match.chi2))); }

// Goes on from `row` in steps of `direction`, until the track turns back, leaves the sector or runs out of hits.
// Calls on_hit(row, match) after each update.
template <class OnHit>
LEVEE_HD void FollowInSector(const Workspace& work, Anchored& track, int sector, int row, int direction, OnHit on_hit) {
  constexpr uint32_t kFreshMaterialEvery = 8;
  Material material;
  uint32_t debt = 0;  // Misses add 2 and hits take 3, so that stray hits cannot carry a lost track along.
  for (uint32_t step = 0; row >= 0 && row < kRows; row += direction, ++step) {
    const RowInfo& info = work.rows[SectorRow(sector, row)];
    if (step % kFreshMaterialEvery == 0)
      material = Material::For(work.settings, track.state.q_over_pt, track.state.tan_lambda);
    if (!track.state.MoveTo(info.x, work.bend(), material)) return;
    const float beyond_pads = Abs(track.state.y) - info.half_width;
    if (beyond_pads > 1) return;
    const Match match = TakeBestPoint(work, track, sector, info);
    if (match.point != kNone) {
      on_hit(row, match);
      debt -= Min(debt, 3);
    } else if (beyond_pads < -0.5F && (debt += 2) > 2 * work.settings.max_gap_rows) {
      return;
    }
  }
}

struct FollowSeeds {
  static constexpr int kMaxChainPoints = 6;

  Workspace work;

  LEVEE_HD size_t count() const { return SectorItems(*work.demand, work.room.sector_seeds).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const auto [sector, slot] = SectorItems(*work.demand, work.room.sector_seeds)[item];
    if (slot == kNone) return;
    Seed& seed = work.seeds[slot];
    // A seed has at least two links, and the link below its start is one more, though not mutual.
    uint32_t at = seed.point;
    const uint32_t second = work.up[at], third = work.up[second];
    Anchored track{{}, work.points[at].time};
    const auto position = [&](uint32_t point) { return work.PositionOf(work.points[point], track.anchor); };
    track.state = TrackState::Through(position(at), position(second), position(third), work.bend());
    // Three close points say nothing of the curvature, so start along their chord.
    track.state.sin_phi += 0.5F * track.state.q_over_pt * work.bend() * (position(third).x - track.state.x);
    track.state.q_over_pt = 0;

    uint32_t last = kNone, weight = 0;
    int fitted = 0;
    for (; fitted < kMaxChainPoints && at != kNone; ++fitted, at = LinkedAbove(work, at)) {
      const Point point = work.points[at];
      const RowInfo& row = work.RowOf(point);
      if (!track.state.MoveTo(row.x, work.bend(), {})) break;
      const Estimate measured = Gauge(work, track, sector, row)(point);
      const Match match{at, track.state.estimate().Chi2To(measured)};
      if (!(match.chi2 < work.settings.follow_chi2)) break;
      track.state.Update(measured);
      weight += WeightOf(match);
      last = at;
    }
    seed.point = kNone;
    if (fitted < 3) return;

    TrackState at_last = track.state;
    const int chain_end = work.points[last].row;
    int hits = fitted;
    FollowInSector(work, track, sector, chain_end + 1, 1, [&](int, const Match& match) {
      weight += WeightOf(match);
      last = match.point;
      at_last = track.state;
      ++hits;
    });
    if (hits < 5 || !at_last.finite()) return;
    seed = {{at_last, track.anchor}, last, weight};
    AtomicMax(work.claims[last], ClaimOf(Round::kSeedEnds, weight, slot));
  }
};

// A block for each sector.
struct PlaceCandidates {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  Workspace work;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t sector = thread.block();
    const TrackingCapacities& room = work.room;
    TrackingDemand& demand = *work.demand;
    const uint32_t seeds = demand.end[sector], first_seed = sector * room.sector_seeds;
    const uint32_t before = demand.candidates[sector], hits_before = demand.candidate_hits[sector];
    const Span<Candidate> candidates = work.candidates.Sub(size_t{sector} * room.candidates, room.candidates);
    thread.SyncBlock();

    const auto slots_of = [&](uint32_t i) -> uint32_t {
      const Seed& seed = work.seeds[first_seed + i];
      if (seed.point == kNone) return 0;
      const bool won = work.claims[seed.point] == ClaimOf(Round::kSeedEnds, seed.weight, first_seed + i);
      return won ? work.points[seed.point].row + 1 : 0;
    };
    // Both buffers are counted over all the seeds, so that each demand is true even if the other buffer is full.
    const uint32_t hits = reduce::PlaceInBlock(
        thread, shared, seeds, hits_before, slots_of, [&](uint32_t i, uint32_t offset, uint32_t slots) {
          const bool fits = offset + slots <= room.candidate_hits;
          work.seeds[first_seed + i].hits_at = fits ? sector * room.candidate_hits + offset : kNone;
        });
    const uint32_t wanted = reduce::PlaceInBlock(
        thread, shared, seeds, before, [&](uint32_t i) { return Min(slots_of(i), 1); },
        [&](uint32_t i, uint32_t offset, uint32_t) {
          candidates.Store(offset, {first_seed + i, work.seeds[first_seed + i].hits_at});
        });
    if (thread.index() != 0) return;
    demand.candidates[sector] = wanted;
    demand.candidate_hits[sector] = hits;
    demand.begin[sector] = Min(before, room.candidates);
    demand.end[sector] = Min(wanted, room.candidates);
  }
};

struct FollowCandidates {
  Workspace work;

  LEVEE_HD size_t count() const { return SectorItems(*work.demand, work.room.candidates).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const auto [sector, slot] = SectorItems(*work.demand, work.room.candidates)[item];
    if (slot == kNone || work.candidates[slot].hits_at == kNone) return;
    Candidate candidate = work.candidates[slot];
    const Seed& seed = work.seeds[candidate.seed];
    candidate.first_row = candidate.last_row = work.points[seed.point].row;
    const Span<uint32_t> hits = work.candidate_hits.Sub(candidate.hits_at, candidate.last_row + 1);
    for (uint32_t& hit : hits) hit = kNone;

    Anchored track = seed.outer;
    track.state.Widen(4);  // It is about to meet the points that it was made from.
    FollowInSector(work, track, sector, candidate.last_row, -1, [&](int row, const Match& match) {
      hits[row] = match.point;
      candidate.first_row = row;
      if (work.owners[match.point] == kNone) candidate.weight += WeightOf(match);
    });
    for (const uint32_t hit : hits.Sub(candidate.first_row)) {
      if (hit != kNone) AtomicMax(work.claims[hit], ClaimOf(Round::kCandidates, candidate.weight, slot));
    }
    work.candidates[slot] = candidate;
  }
};

}  // namespace levee::tpc
