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
  const auto is_near = [&](uint32_t, const Point& point) {
    return Abs(point.y + track.shift.y - predicted.y) < kWidestWindowCm;
  };
  ForEachInWindow(grid, row, Min(one_end, other_end), Max(one_end, other_end), is_near,
                  [&](uint32_t i, const Point& point) {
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

// A RowWalk says how far a track has been followed.
struct RowWalk {
  int row;  // The track goes to this row next.
  uint32_t penalty = 0;
  Position trend{};
};

// Goes on for a few rows in steps of `direction`, and calls on_hit(row, match) after each update. Returns false once
// the track has turned back, left the sector or run out of hits.
template <class Grid, class OnHit>
LEVEE_HD bool FollowSomeRows(const Grid& grid, MovingTrack& track, RowWalk& walk, int direction, OnHit on_hit) {
  // The momentum and the field change slowly, so their effects are worked out afresh only once in so many rows.
  constexpr uint32_t kRowsPerMaterialUpdate = 8;
  // The correction changes slowly too, and is interpolated over so many rows. That loses no hits on simulated frames.
  constexpr uint32_t kRowsPerMapRead = 4;
  // A track that is predicted this far beyond the last pad of a row has left the sector.
  constexpr float kMaxBeyondPadsCm = 1;
  // Misses add to a penalty and hits take from it, so that stray hits cannot carry a lost track along. Both amounts
  // were tuned on simulated frames.
  constexpr uint32_t kMissPenalty = 2, kHitRelief = 3;
  const Material material = grid.MaterialFor(track.state);
  const float bend = track.BendingIn(grid).bend;
  auto& [row, penalty, trend] = walk;
  LEVEE_NO_UNROLL
  for (uint32_t step = 0; step < kRowsPerMaterialUpdate; row += direction, ++step) {
    if (row < 0 || row >= kRows) return false;
    const RowInfo& info = grid.rows[SectorRow(track.sector, row)];
    if constexpr (Grid::kNeedsCollisionTime) {
      if (step % kRowsPerMapRead == 0) {
        const int far_row = Min(Max(row + direction * static_cast<int>(kRowsPerMapRead - 1), 0), kRows - 1);
        trend = track.TrendTowards(grid, grid.rows[SectorRow(track.sector, far_row)], trend);
      }
      track.ShiftTo(info, trend);
    }
    if (!track.state.MoveTo(info.x + track.shift.x, bend, material)) return false;
    const float beyond_pads = Abs(track.measured_y()) - info.half_width;
    if (beyond_pads > kMaxBeyondPadsCm) return false;
    const Match match = TakeBestPoint(grid, track, info);
    if (match.point != kNone) {
      on_hit(row, match);
      penalty -= Min(penalty, kHitRelief);
    } else if (beyond_pads < -kEdgeMarginCm && (penalty += kMissPenalty) > kMissPenalty * grid.settings.max_gap_rows) {
      return false;
    }
  }
  return true;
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

// A SeedFollower fits the chain that starts at a point, and then goes on outwards.
class SeedFollower {
 public:
  // Start and Advance return whether there are more rows to follow.
  template <class Grid>
  LEVEE_HD bool Start(const Grid& grid, const Links& links, int sector, uint32_t start) {
    // A seed has at least two links, and the link below its start is one more, though not mutual.
    uint32_t at = start;
    const uint32_t second = links.up[at], third = links.up[second];
    track_ = {{{}, AnchorOfSeed(grid, links, start)}, sector};
    const auto position = [&](uint32_t point) { return CorrectedPosition(grid, grid.points[point], track_.anchor); };
    TrackState& state = track_.state;
    state = TrackState::Through(position(at), position(second), position(third), grid.bend());
    // Three close points say nothing of the curvature, so start along their chord. The chord has the direction
    // that the circle has half way along it.
    state.sin_phi += 0.5F * state.q_over_pt * grid.bend() * (position(third).x - state.x);
    state.q_over_pt = 0;

    weight_ = 0;
    for (hits_ = 0; hits_ < kMaxChainPoints && at != kNone; at = links.Next(at)) {
      const Point point = grid.points[at];
      if (!track_.ReachInSector(grid, point, {})) break;
      const Estimate measured = track_.Measure(grid, point);
      const Match match{at, state.estimate().Chi2To(measured)};
      if (!(match.chi2 < grid.settings.follow_chi2)) break;
      state.Update(measured);
      Note(match);
    }
    if (hits_ < kMinChainPoints) return false;
    at_last_ = state;
    walk_ = {grid.points[last_].row + 1};
    return true;
  }

  template <class Grid>
  LEVEE_HD bool Advance(const Grid& grid) {
    return FollowSomeRows(grid, track_, walk_, 1, [&](int, const Match& match) {
      Note(match);
      at_last_ = track_.state;
    });
  }

  // The seed's `point` is kNone if it has failed.
  LEVEE_HD Seed Result() const {
    if (hits_ < kMinHits || !at_last_.finite()) return {.point = kNone};
    return {{at_last_, track_.anchor}, last_, weight_};
  }

 private:
  // A seed is fitted to its first points, and dropped if too few fit, or if it finds too few in all. The three counts
  // were tuned on simulated frames.
  static constexpr int kMaxChainPoints = 6;
  static constexpr int kMinChainPoints = 3;
  static constexpr int kMinHits = 5;

  LEVEE_HD void Note(const Match& match) {
    weight_ += WeightOf(match);
    last_ = match.point;
    ++hits_;
  }

  MovingTrack track_{};
  RowWalk walk_{};
  TrackState at_last_{};
  uint32_t last_ = kNone, weight_ = 0;
  int hits_ = 0;
};

// An InwardFollower takes a seed back from its outermost point.
struct InwardFollower {
  template <class Grid>
  LEVEE_HD static InwardFollower From(const Grid& grid, const Seed& seed, int sector) {
    // The state is about to meet the points that it was made from, so its errors are doubled.
    constexpr float kReturnInflation = 4;
    const Point last = grid.points[seed.point];
    InwardFollower follower{{seed.outer, sector, ShiftOf(grid, last, seed.outer.anchor)}, {last.row}};
    follower.track.state.Widen(kReturnInflation);
    return follower;
  }

  // Calls on_hit(row, match) for each point that it picks, and returns whether there are more rows to follow.
  template <class Grid, class OnHit>
  LEVEE_HD bool Advance(const Grid& grid, OnHit on_hit) {
    return FollowSomeRows(grid, track, walk, -1, on_hit);
  }

  MovingTrack track;
  RowWalk walk;
};

template <class Grid>
struct FollowSeeds {
  static constexpr int kBlocksPerProcessor = Grid::kBlocksPerProcessor;
  struct Progress {
    SeedFollower follower;
    uint32_t slot;
  };

  Grid grid;
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Links links;
  Span<Seed> seeds;
  Span<uint64_t> claims;

  LEVEE_HD SectorItems items() const { return {*demand, capacity.sector_seeds}; }

  LEVEE_HD bool Start(SectorItems::Item item, Progress& progress) const {
    const auto [sector, slot] = item;
    if (slot == kNone) return false;
    progress.slot = slot;
    if (progress.follower.Start(grid, links, sector, seeds[slot].point)) return true;
    seeds[slot].point = kNone;
    return false;
  }

  LEVEE_HD bool Advance(Progress& progress) const {
    if (progress.follower.Advance(grid)) return true;
    const Seed seed = progress.follower.Result();
    seeds[progress.slot] = seed;
    if (seed.point != kNone) AtomicMax(claims[seed.point], ClaimOf(Round::kSeedEnds, seed.weight, progress.slot));
    return false;
  }
};

// Gives each winning seed a candidate and slots for its hits. A block takes a sector.
struct PlaceCandidates {
  static constexpr int kThreads = kLonePlacingThreads;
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
    if (sector == 0) demand->taken = 0;
  }
};

template <class Grid>
struct FollowCandidates {
  static constexpr int kBlocksPerProcessor = Grid::kBlocksPerProcessor;
  struct Progress {
    InwardFollower follower;
    uint32_t slot, hits_at, weight;
    int first_row;
  };

  Grid grid;
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<const Seed> seeds;
  Span<const uint32_t> owners;  // It is empty while no point has an owner, which saves a read for each hit.
  Span<Candidate> candidates;
  Span<uint32_t> candidate_hits;

  LEVEE_HD SectorItems items() const { return {*demand, capacity.candidates}; }

  LEVEE_HD bool Start(SectorItems::Item item, Progress& progress) const {
    const auto [sector, slot] = item;
    if (slot == kNone || candidates[slot].hits_at == kNone) return false;
    Candidate& candidate = candidates[slot];
    const InwardFollower follower = InwardFollower::From(grid, seeds[candidate.seed], sector);
    progress = {follower, slot, candidate.hits_at, 0, follower.walk.row};
    candidate.last_row = follower.walk.row;
    candidate_hits[candidate.hits_at + candidate.last_row] = kNone;
    return true;
  }

  LEVEE_HD bool Advance(Progress& progress) const {
    const bool goes_on = progress.follower.Advance(grid, [&](int row, const Match& match) {
      LEVEE_NO_UNROLL
      for (int missed = row + 1; missed < progress.first_row; ++missed)
        candidate_hits[progress.hits_at + missed] = kNone;
      candidate_hits[progress.hits_at + row] = match.point;
      progress.first_row = row;
      if (owners.Load(match.point, kNone) == kNone) progress.weight += WeightOf(match);
    });
    if (goes_on) return true;
    candidates[progress.slot].first_row = progress.first_row;
    candidates[progress.slot].weight = progress.weight;
    return false;
  }
};

// A warp takes a candidate, and lays its claim to each of its points.
struct ClaimPoints {
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<const Candidate> candidates;
  Span<const uint32_t> candidate_hits;
  Span<uint64_t> claims;

  LEVEE_HD SectorItems items() const { return {*demand, capacity.candidates}; }
  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, SectorItems::Item item) const {
    const uint32_t slot = item.slot;
    if (slot == kNone || candidates[slot].hits_at == kNone) return;
    const Candidate candidate = candidates[slot];
    for (uint32_t row = candidate.first_row + thread.rank_in_warp(); row <= candidate.last_row; row += Thread::kWarp) {
      const uint32_t hit = candidate_hits[candidate.hits_at + row];
      if (hit != kNone) AtomicMax(claims[hit], ClaimOf(Round::kCandidates, candidate.weight, slot));
    }
  }
};

}  // namespace levee::tpc
