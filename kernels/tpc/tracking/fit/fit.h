// The final fit is a two-filter Kalman smoother: outwards, then inwards.
// On the way in, each hit is tested against what both directions predict for it.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/merge/merge.h"

namespace levee::tpc {

// A MovingTrack goes from hit to hit, through any sectors.
struct MovingTrack {
  AnchoredState track;
  int sector;

  LEVEE_HD bool Reach(const PointGrid& grid, const Point& point, const Material& material) {
    TrackState moved = track.state;
    if (point.sector != sector) {
      if (!moved.Rotate(RotationBetween(sector, point.sector), grid.bend())) return false;
      // The time at which the track crosses the electrode is known only as well as the hits beside it.
      constexpr float kCrossingVarianceCm2 = 1;
      if (SideOf(point.sector) != SideOf(sector)) moved.zz += kCrossingVarianceCm2;
    }
    if (!moved.MoveTo(grid.RowOf(point).x, grid.bend(), material)) return false;
    track.state = moved;
    sector = point.sector;
    return true;
  }

  LEVEE_HD Estimate Measure(const PointGrid& grid, const Point& point) const {
    return PointMeasurer(grid, track, sector, grid.RowOf(point))(point);
  }
};

struct TimeRange {
  int32_t earliest = INT32_MAX, latest = 0;
  float latest_x = 0;
  bool crosses_electrode = false;
};

LEVEE_HD TimeRange TimesOf(const PointGrid& grid, Span<const uint32_t> hits) {
  TimeRange range;
  const float side = SideOf(grid.points[hits[0]].sector);
  for (const uint32_t hit : hits) {
    const Point point = grid.points[hit];
    range.earliest = Min(range.earliest, point.time);
    range.crosses_electrode |= SideOf(point.sector) != side;
    if (point.time < range.latest) continue;
    range.latest = point.time;
    range.latest_x = grid.RowOf(point).x;
  }
  return range;
}

// Returns how far the track's latest hit, at which its z is 0, lies from the central electrode. That distance fixes
// the time of its collision.
LEVEE_HD float DistanceFromElectrode(const PointGrid& grid, const TrackState& state, int sector,
                                     const TimeRange& times) {
  if (times.crosses_electrode) return 0;
  // A track that points at the beam line is taken to start there at z = 0. It may miss by this share of its radius,
  // which was tuned on simulated frames.
  // Any other track is given a pseudorapidity of 0.5, the middle of the TPC's range: sinh(0.5) = 0.521.
  constexpr float kMaxMissShare = 0.2F;
  constexpr float kTypicalTanLambda = 0.521F;
  constexpr float kStraightBelowRad = 1e-3F;  // A track that turns by less is taken as straight.
  float distance = kTypicalTanLambda * times.latest_x;
  const float curvature = state.q_over_pt * grid.bend();
  const Position to_beam = Rotation{Sqrt(Max(1 - Square(state.sin_phi), 0)), state.sin_phi}({-state.x, -state.y, 0});
  // This is the beam line as seen from the centre of the track's circle, in units of its radius.
  const float along = -curvature * to_beam.x, across = 1 - curvature * to_beam.y;
  const float radius2 = Square(state.x) + Square(state.y);
  // The miss is |R - d| for a centre at distance d, written as (d^2 - R^2) / (d + R) so that a straight track is safe.
  const float miss = (curvature * radius2 - 2 * to_beam.y) / (1 + Sqrt(Square(along) + Square(across)));
  if (Square(miss) < Square(kMaxMissShare) * radius2) {
    const float path = Abs(along) > kStraightBelowRad ? Atan2(along, across) / curvature : -to_beam.x;
    distance = SideOf(sector) * (state.tan_lambda * path - state.z);
  }
  return Max(0.0F, Min(distance, kDriftLength - static_cast<float>(times.latest - times.earliest) * grid.drift()));
}

struct FitTracks {
  PointGrid grid;
  Chains chains;
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<Track> tracks;
  Span<uint32_t> track_hits;
  Span<Estimate> all_predictions;

  LEVEE_HD size_t count() const { return Min(demand->tracks, capacity.tracks); }

  LEVEE_HD MovingTrack Start(Span<const uint32_t> hits, int32_t anchor) const {
    constexpr size_t kMaxHits = 90;  // The first estimate takes its three points from so many hits.
    const int sector = grid.points[hits[0]].sector;
    const auto position = [&](size_t i) {
      const Point point = grid.points[hits[i]];
      return RotationBetween(point.sector, sector)(grid.PositionOf(point, anchor));
    };
    const size_t last = Min(hits.size(), kMaxHits) - 1;
    return {{TrackState::Through(position(0), position(last / 2), position(last), grid.bend()), anchor}, sector};
  }

  LEVEE_HD void Outwards(MovingTrack& moving, const Material& material, Span<uint32_t> hits,
                         Span<Estimate> predictions) const {
    // The way out refuses a hit only beyond this multiple of follow_chi2, since the way in tests each hit more sharply.
    // After kMaxRefused refusals in a row the filter starts afresh. Both values were tuned on simulated frames.
    constexpr float kOutwardChi2Factor = 2;
    constexpr int kMaxRefused = 3;
    int refused = 0;
    for (size_t i = 0; i < hits.size(); ++i) {
      const Point point = grid.points[hits[i]];
      if (!moving.Reach(grid, point, material)) {
        hits[i] = kNone;
        continue;
      }
      // Wrong hits at the crowded start can lead the filter astray. It then starts afresh.
      if (refused == kMaxRefused) moving.track.state.Forget(grid.bend());
      predictions[i] = moving.track.state.estimate();
      const Estimate measured = moving.Measure(grid, point);
      refused = predictions[i].Chi2To(measured) < kOutwardChi2Factor * grid.settings.follow_chi2 ? 0 : refused + 1;
      if (refused == 0) moving.track.state.Update(measured);
    }
  }

  // Returns the weighted mean of two independent estimates.
  LEVEE_HD static Estimate Combine(const Estimate& a, const Estimate& b) {
    const float share_y = a.var_y / (a.var_y + b.var_y), share_z = a.var_z / (a.var_z + b.var_z);
    return {a.y + share_y * (b.y - a.y), a.z + share_z * (b.z - a.z), share_y * b.var_y, share_z * b.var_z};
  }

  LEVEE_HD void Inwards(MovingTrack& moving, const Material& material, Span<uint32_t> hits,
                        Span<const Estimate> predictions, Track& track) const {
    for (size_t i = hits.size(); i-- > 0;) {
      const uint32_t hit = hits[i];
      if (hit == kNone) continue;
      hits[i] = kNone;
      const Point point = grid.points[hit];
      if (!moving.Reach(grid, point, material)) continue;
      TrackState& state = moving.track.state;
      const Estimate measured = moving.Measure(grid, point);
      if (!(Combine(state.estimate(), predictions[i]).Chi2To(measured) < grid.settings.outlier_chi2)) continue;
      track.chi2 += state.estimate().Chi2To(measured);
      state.Update(measured);
      hits[i] = hit;
      ++track.hits;
      track.state = state;
      track.sector = point.sector;
      track.row = point.row;
    }
  }

  LEVEE_HD FitOutcome Fit(Span<uint32_t> hits, Track& track) const {
    const TrackingSettings& settings = grid.settings;
    const TimeRange times = TimesOf(grid, hits);
    MovingTrack moving = Start(hits, times.latest);
    const Material material = Material::For(settings, moving.track.state.q_over_pt, moving.track.state.tan_lambda);
    const Span<Estimate> predictions = all_predictions.Sub(track.hits_at, hits.size());
    Outwards(moving, material, hits, predictions);
    if (!moving.track.state.finite()) return FitOutcome::kNotFinite;
    moving.track.state.Forget(grid.bend());
    Inwards(moving, material, hits, predictions, track);

    TrackState& state = track.state;
    const float distance = DistanceFromElectrode(grid, state, track.sector, times);
    state.z += SideOf(track.sector) * distance;
    track.t0 = static_cast<float>(times.latest) * (1.0F / Cluster::kPositionScale) - settings.shaping_delay_bins -
               (kDriftLength - distance) / settings.drift_per_bin;
    if (!moving.track.state.finite() || !state.finite() || !IsFinite(track.t0 + track.chi2)) {
      return FitOutcome::kNotFinite;
    }
    // A track that curls tightly leaves the rows after few of them.
    constexpr float kTightCurvaturePerCm = 0.015F;  // This is a pT of 0.1 GeV/c at 0.5 T.
    const uint32_t counted =
        Abs(state.q_over_pt * grid.bend()) > kTightCurvaturePerCm ? kCurlingClusterWeight * track.hits : track.hits;
    const bool valid =
        state.yy > 0 && state.zz > 0 && state.ss > 0 && state.tt > 0 && state.qq > 0 && Abs(state.sin_phi) < 1;
    return valid && counted >= settings.min_clusters ? FitOutcome::kGood : FitOutcome::kTooShort;
  }

  LEVEE_HD void operator()(uint32_t number) const {
    const uint32_t head = tracks[number].head;
    const SectorTrack& first = chains.sector_tracks[head];
    Track track{.head = head,
                .hits_at = first.merged_at,
                .hit_slots = first.merged_hits,
                .sector = static_cast<uint8_t>(head / capacity.sector_tracks),
                .row = first.rows[kInner],
                .outcome = FitOutcome::kOverflow};
    const Span<uint32_t> hits = track_hits.Sub(track.hits_at, track.hit_slots);
    if (hits.size() == track.hit_slots) {
      uint32_t filled = 0;
      chains.ForEachHit(head, [&](uint32_t point) { hits.Store(filled++, point); });
      track.outcome = Fit(hits, track);
    }
    if (track.outcome != FitOutcome::kGood) track.hits = track.hit_slots = 0;
    tracks[number] = track;
  }
};

}  // namespace levee::tpc
