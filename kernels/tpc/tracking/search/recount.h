// Finds the true demand on the five buffers of the search after one of them has overflowed.
//
// A track that one pass drops leaves its points free, so the next pass asks for it again, and the counts of the search
// itself are then too high. These kernels repeat the search as if its buffers had no end. They can do so because they
// store no track state and no hits, but follow a seed again whenever they need those. A seed is named by its first
// point, which puts seeds in the same order as their slots do, so every contest has the same winner.
//
// They run after the fit, when the links, claims and owners are spent. Without an overflow they have no items.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/tpc/tracking/search/select.h"

namespace levee::tpc {

struct DetectOverflow {
  FrameClusters frame;
  TrackingCapacities capacity;
  TrackingDemand* demand;

  LEVEE_HD size_t count() const { return kSectorRows; }
  LEVEE_HD void operator()(uint32_t place) const {
    const uint32_t sector = place / kRows;
    if (demand->row_seeds[place] > capacity.row_seeds || demand->sector_seeds[sector] > capacity.sector_seeds ||
        demand->candidates[sector] > capacity.candidates || demand->candidate_hits[sector] > capacity.candidate_hits ||
        demand->sector_tracks[sector] > capacity.sector_tracks) {
      AtomicMax(demand->recount.points, frame.count());
    }
  }
};

// Frees every point, and clears the demands that add up over the passes.
struct StartRecount {
  TrackingDemand* demand;
  Span<uint32_t> owners;

  LEVEE_HD size_t count() const { return demand->recount.points; }
  LEVEE_HD void operator()(uint32_t i) const {
    owners[i] = kNone;
    if (i == 0) demand->candidates = demand->candidate_hits = demand->sector_tracks = {};
  }
};

struct RelinkPoints {
  LinkAllPoints link;
  const Recount* recount;

  LEVEE_HD size_t count() const { return recount->points; }
  LEVEE_HD void operator()(uint32_t i) const { link(i); }
};

// Lists the seeds of one pass. Their order depends on the threads, but no count depends on their order.
struct ListSeeds {
  Span<const Point> points;
  Links links;
  Span<uint64_t> claims;
  Span<RecountedSeed> seeds;
  Recount* recount;
  Pass pass;
  int pass_number;

  LEVEE_HD size_t count() const { return recount->points; }
  LEVEE_HD void operator()(uint32_t i) const {
    claims[i] = 0;
    if (!links.StartsSeed(i, pass.least_links)) return;
    seeds[AtomicAdd(recount->seeds[pass_number], 1)].start = i;
    AtomicAdd(recount->row_seeds[pass_number][SectorRow(points[i].sector, points[i].row)], 1);
  }
};

enum class RecountStep : uint8_t { kClaimEnd, kCountCandidate, kClaimHits, kCountTrack };

// Takes each seed of one pass through one step. A step is one launch, because it reads the claims of the step before.
template <class Grid>
struct RecountSeeds {
  using Step = RecountStep;

  Grid grid;
  Links links;
  Span<uint64_t> claims;
  Span<uint32_t> owners;
  Span<RecountedSeed> seeds;
  TrackingDemand* demand;
  Pass pass;
  int pass_number;
  Step step;

  LEVEE_HD size_t count() const { return demand->recount.seeds[pass_number]; }
  LEVEE_HD void operator()(uint32_t item) const {
    RecountedSeed& seed = seeds[item];
    if (step != Step::kClaimEnd && seed.end == kNone) return;
    const int sector = grid.points[seed.start].sector;
    if (step == Step::kCountCandidate) return CountCandidate(seed, sector);

    SeedFollower outwards;
    for (bool goes_on = outwards.Start(grid, links, sector, seed.start); goes_on;) goes_on = outwards.Advance(grid);
    const Seed followed = outwards.Result();
    if (step == Step::kClaimEnd) return ClaimEnd(seed, followed);

    Hits hits;
    for (uint32_t& hit : hits) hit = kNone;
    uint32_t weight = 0;
    const auto on_hit = [&](int row, const Match& match) {
      hits[row] = match.point;
      // The last step writes owners, so it must not read those of points that other candidates have won.
      if (step == Step::kClaimHits && owners[match.point] == kNone) weight += WeightOf(match);
    };
    InwardFollower inwards = InwardFollower::From(grid, followed, sector);
    for (bool goes_on = true; goes_on;) goes_on = inwards.Advance(grid, on_hit);
    step == Step::kClaimHits ? ClaimHits(seed, hits, weight) : CountTrack(seed, hits, sector);
  }

 private:
  using Hits = std::array<uint32_t, kRows>;

  LEVEE_HD void ClaimEnd(RecountedSeed& seed, const Seed& followed) const {
    seed.end = followed.point;
    seed.weight = followed.weight;
    if (seed.end != kNone) AtomicMax(claims[seed.end], ClaimOf(Round::kSeedEnds, seed.weight, seed.start));
  }

  LEVEE_HD void CountCandidate(RecountedSeed& seed, int sector) const {
    if (claims[seed.end] != ClaimOf(Round::kSeedEnds, seed.weight, seed.start)) {
      seed.end = kNone;
      return;
    }
    AtomicAdd(demand->candidates[sector], 1);
    AtomicAdd(demand->candidate_hits[sector], grid.points[seed.end].row + 1U);
  }

  LEVEE_HD void ClaimHits(RecountedSeed& seed, const Hits& hits, uint32_t weight) const {
    seed.weight = weight;
    for (const uint32_t hit : hits) {
      if (hit != kNone) AtomicMax(claims[hit], ClaimOf(Round::kCandidates, weight, seed.start));
    }
  }

  // Only the winner of a point reads or writes its owner, so no two threads meet here.
  LEVEE_HD void CountTrack(const RecountedSeed& seed, const Hits& hits, int sector) const {
    const uint64_t claim = ClaimOf(Round::kCandidates, seed.weight, seed.start);
    const auto score_of = [&](int row) { return ScoreOfRow(hits[row], claim, claims, owners); };
    const BestStretch stretch = BestStretchOf(0, grid.points[seed.end].row, pass, score_of);
    if (!stretch.selected) return;
    AtomicAdd(demand->sector_tracks[sector], 1);
    for (int row = stretch.first_row; row <= stretch.last_row; ++row) {
      if (score_of(row) == RowScore::kOwn) owners[hits[row]] = seed.start;
    }
  }
};

// Each pass uses the two buffers of seeds afresh, so their demand is the most of any pass.
struct FinishRecount {
  TrackingDemand* demand;

  LEVEE_HD size_t count() const { return demand->recount.points != 0 ? kSectors : 0; }
  LEVEE_HD void operator()(uint32_t sector) const {
    std::array<uint32_t, kSearchPasses> in_sector{};
    for (uint32_t place = sector * kRows; place < (sector + 1) * kRows; ++place) {
      uint32_t most = 0;
      for (int pass = 0; pass < kSearchPasses; ++pass) {
        most = Max(most, demand->recount.row_seeds[pass][place]);
        in_sector[pass] += demand->recount.row_seeds[pass][place];
      }
      demand->row_seeds[place] = most;
    }
    demand->sector_seeds[sector] = 0;
    for (const uint32_t seeds : in_sector) demand->sector_seeds[sector] = Max(demand->sector_seeds[sector], seeds);
  }
};

}  // namespace levee::tpc
