// A slow particle curls, and each half turn is a track of its own: a leg. These kernels find, for each leg, the earlier
// one that it continues. A particle moves away from the central electrode, so the earlier leg is the one nearer to it,
// whose electrons arrive later.
//
// A leg is compared with the legs of its side within one drift time. If those are more than capacity.nearby_legs, or if
// more than a 32nd of that number have a similar helix, it is left unlinked and reported. That bounds the time.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/tpc/tracking/physics/leg_helix.h"
#include "kernels/tpc/tracking/tracker.h"

namespace levee::tpc {

LEVEE_HD LegHelix MeasuredHelixOf(const Leg& leg) {
  return LegHelix::Through({leg.samples[0].at, leg.samples[1].at, leg.samples[2].at});
}

struct DescribeLegs {
  // A particle from the beam line turns back inside the gas if its radius is below 127 cm. The rest is a margin.
  static constexpr float kMaxRadiusCm = 160;
  static constexpr uint32_t kMaxHitsInSample = 5;

  PointGrid grid;
  FrameTracks tracks;
  Span<Leg> legs;
  Span<uint32_t> bucket_counts;

  LEVEE_HD size_t count() const { return tracks.count(); }

  // Returns the mean of `count` kept hits, from the one of this rank on. Its z counts from the track's anchor.
  LEVEE_HD Leg::Sample SampleOf(uint32_t number, uint32_t first, uint32_t count) const {
    Leg::Sample sample{};
    uint32_t rank = 0;
    for (const uint32_t hit : tracks.HitsOf(number)) {
      if (hit == kNone || rank++ < first) continue;
      const Point point = grid.points[hit];
      const Position at =
          RotationToGlobal(point.sector)(grid.MeasuredPosition(point, tracks.tracks[number].anchor.time));
      const float share = 1 / static_cast<float>(count);
      sample.at = {sample.at.x + share * at.x, sample.at.y + share * at.y, sample.at.z + share * at.z};
      if (rank - 1 == first + count / 2) sample.point = hit;
      if (rank == first + count) break;
    }
    return sample;
  }

  LEVEE_HD void operator()(uint32_t number) const {
    const Track& track = tracks.tracks[number];
    Leg leg{.bucket = kNone, .earlier = kNone};
    if (track.hits >= leg.samples.size() && Abs(track.state.q_over_pt * grid.bend()) * kMaxRadiusCm > 1) {
      const uint32_t width = Min(Max(track.hits / 5, 1), kMaxHitsInSample);
      for (uint32_t i = 0; i < leg.samples.size(); ++i)
        leg.samples[i] = SampleOf(number, i * (track.hits - width) / 2, width);
      // A leg that crosses the electrode counts for the side on which it gets further.
      const float side = leg.samples[0].at.z + leg.samples[2].at.z < 0 ? -1 : 1;
      for (Leg::Sample& sample : leg.samples)
        sample.at.z = side * sample.at.z - static_cast<float>(track.anchor.time) * grid.drift();
      leg.bucket = (side > 0 ? 0 : kLegBucketsPerSide) + (grid.points[leg.samples[1].point].time >> kLegBucketShift);
      leg.place_in_bucket = AtomicAdd(bucket_counts[leg.bucket], 1);
    }
    legs[number] = leg;
  }
};

// The order within a bucket depends on the threads, but no result depends on that order.
struct ListLegs {
  FrameTracks tracks;
  Span<const Leg> legs;
  Span<const uint32_t> bucket_offsets;
  Span<LegKey> keys;

  LEVEE_HD size_t count() const { return tracks.count(); }
  LEVEE_HD void operator()(uint32_t number) const {
    const Leg& leg = legs[number];
    if (leg.bucket == kNone) return;
    const LegHelix helix = MeasuredHelixOf(leg);
    keys[bucket_offsets[leg.bucket] + leg.place_in_bucket] = {helix.middle.z, helix.slope,  helix.centre.x,
                                                              helix.centre.y, helix.radius, number};
  }
};

struct LinkLegs {
  static constexpr uint32_t kNearbyPerSimilar = 32;

  // Returns the cost below which two legs are linked. A wrong link hides a particle, and its chance grows with the legs
  // that are nearby. The constant was tuned on simulated Pb-Pb frames, so that a link at the limit is right half the
  // time.
  LEVEE_HD static float MaxCost(size_t nearby_legs) {
    constexpr float kMaxCostAlone = 26.5F;
    return kMaxCostAlone - 2 * kLn2 * Log2(static_cast<float>(nearby_legs));
  }

  RealGrid grid;
  Span<const uint32_t> bucket_offsets;
  Span<const LegKey> keys;
  Span<Leg> legs;
  uint32_t max_nearby;
  TrackingDemand* demand;

  LEVEE_HD size_t count() const { return bucket_offsets[bucket_offsets.size() - 1]; }

  // This first look allows for the circles of short legs, and for distortions, which it does not correct.
  LEVEE_HD bool MayContinue(const LegKey& earlier, const LegKey& later) const {
    // These margins were tuned on simulated frames, where they keep more than 99% of the true pairs.
    constexpr float kShareOfRadii = 0.2F, kLargestShifts = 2;
    constexpr float kSlopeMargin = 0.06F, kShareOfSlope = 0.15F;
    // Links lead only towards the electrode, so they cannot close on themselves.
    if (!(earlier.z < later.z)) return false;
    if (!(Abs(earlier.slope - later.slope) < kSlopeMargin + kShareOfSlope * Abs(later.slope))) return false;
    const float most = kShareOfRadii * (earlier.radius + later.radius) + kLargestShifts * grid.map.grid.largest_shift;
    return Square(earlier.centre_x - later.centre_x) + Square(earlier.centre_y - later.centre_y) +
               Square(earlier.radius - later.radius) <
           Square(most);
  }

  // `offset` turns the z of the samples into their distance from the central electrode.
  LEVEE_HD LegHelix CorrectedHelixOf(const Leg& leg, float offset) const {
    const float side = leg.bucket < kLegBucketsPerSide ? 1 : -1;
    std::array<Position, 3> points;
    for (size_t i = 0; i < points.size(); ++i) {
      const Position& at = leg.samples[i].at;
      const Point point = grid.points[leg.samples[i].point];
      const Position shift =
          RotationToGlobal(point.sector)(grid.ShiftAt(point.sector, grid.RowOf(point), point.y, Abs(at.z + offset)));
      points[i] = {at.x + shift.x, at.y + shift.y, at.z + side * shift.z};
    }
    return LegHelix::Through(points);
  }

  // A later leg's own t0 is wrong, because it did not come straight from the beam line. With a map, the pair is
  // therefore tried at several distances from the electrode.
  LEVEE_HD float CostOf(const Leg& earlier, const Leg& later) const {
    // A sample has this error, and a share of the map's largest shift is left because the tried distances are coarse.
    // Both were tuned on simulated frames.
    constexpr float kSampleSigmaCm = 0.1F, kShareOfShift = 0.015F;
    constexpr int kDistances = 6;
    const float first = earlier.samples[1].at.z, room = kDriftLength - (later.samples[1].at.z - first);
    const float sigma = Sqrt(Square(kSampleSigmaCm) + Square(kShareOfShift * grid.map.grid.largest_shift));
    float best = LegPair::kNoMatch;
    const int tries = room <= 0 ? 0 : grid.map.empty() ? 1 : kDistances;
    LEVEE_NO_UNROLL
    for (int tried = 0; tried < tries; ++tried) {
      const float offset = room * (static_cast<float>(tried) + 0.5F) / kDistances - first;
      const LegHelix a = CorrectedHelixOf(earlier, offset), b = CorrectedHelixOf(later, offset);
      best = Min(best, LegPair(grid, a, b, sigma).Cost());
    }
    return best;
  }

  // Returns the keys of the legs that can be earlier than this one, and some more.
  LEVEE_HD Span<const LegKey> NearbyKeys(const Leg& leg) const {
    const uint32_t drift_buckets = static_cast<uint32_t>(kDriftLength / grid.drift()) >> kLegBucketShift;
    const uint32_t end =
        Min(leg.bucket + drift_buckets + 2, (leg.bucket / kLegBucketsPerSide + 1) * kLegBucketsPerSide);
    return keys.Sub(bucket_offsets[leg.bucket], bucket_offsets[end] - bucket_offsets[leg.bucket]);
  }

  LEVEE_HD void operator()(uint32_t item) const {
    const LegKey own = keys[item];
    Leg& leg = legs[own.track];
    const Span<const LegKey> nearby = NearbyKeys(leg);
    uint32_t best = kNone, similar = 0;
    float least_cost = MaxCost(nearby.size());
    bool crowded = nearby.size() > max_nearby;
    // The search for the next similar leg is a loop of its own, so that the threads of a warp work out costs together.
    const auto next_similar = [&](size_t i) {
      while (i < nearby.size() && !MayContinue(nearby[i], own)) ++i;
      return i;
    };
    for (size_t i = crowded ? nearby.size() : next_similar(0); i < nearby.size() && !crowded; i = next_similar(i + 1)) {
      const uint32_t other = nearby[i].track;
      crowded = ++similar > max_nearby / kNearbyPerSimilar;
      const float cost = CostOf(legs[other], leg);
      if (cost < least_cost || (cost == least_cost && other < best)) least_cost = cost, best = other;
    }
    if (crowded) AtomicAdd(demand->crowded_legs, 1);
    leg.earlier = crowded ? kNone : best;
  }
};

}  // namespace levee::tpc
