// The final fit: outwards, then inwards. On the way in, each hit is tested against what both directions predict for it.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/merge.h"

namespace levee::tpc {

// A track on its way from hit to hit, through any sectors.
struct Walker {
  Anchored track;
  int sector;

  LEVEE_HD bool Reach(const Workspace& work, const Point& point, const Material& material) {
    TrackState moved = track.state;
    if (point.sector != sector) {
      if (!moved.Rotate(RotationBetween(sector, point.sector), work.bend())) return false;
      // The time at which the track crosses the electrode is known only as well as the hits beside it.
      if (SideOf(point.sector) != SideOf(sector)) moved.zz += 1;
    }
    if (!moved.MoveTo(work.RowOf(point).x, work.bend(), material)) return false;
    track.state = moved;
    sector = point.sector;
    return true;
  }

  LEVEE_HD Estimate Measure(const Workspace& work, const Point& point) const {
    return Gauge(work, track, sector, work.RowOf(point))(point);
  }
};

struct TimeRange {
  int32_t earliest = INT32_MAX, latest = 0;
  float latest_x = 0;
  bool crosses_electrode = false;
};

LEVEE_HD TimeRange TimesOf(const Workspace& work, Span<const uint32_t> hits) {
  TimeRange range;
  const float side = SideOf(work.points[hits[0]].sector);
  for (const uint32_t hit : hits) {
    const Point point = work.points[hit];
    range.earliest = Min(range.earliest, point.time);
    range.crosses_electrode |= SideOf(point.sector) != side;
    if (point.time < range.latest) continue;
    range.latest = point.time;
    range.latest_x = work.RowOf(point).x;
  }
  return range;
}

// How far the track's latest hit, at which its z is 0, lies from the central electrode. That fixes its collision time.
LEVEE_HD float DistanceFromElectrode(const Workspace& work, const TrackState& state, int sector,
                                     const TimeRange& times) {
  if (times.crosses_electrode) return 0;
  constexpr float kTypicalTanLambda = 0.521F;
  float distance = kTypicalTanLambda * times.latest_x;
  const float curvature = state.q_over_pt * work.bend();
  const Position to_beam = Rotation{Sqrt(Max(1 - Square(state.sin_phi), 0)), state.sin_phi}({-state.x, -state.y, 0});
  // The beam line as seen from the centre of the track's circle, in units of its radius.
  const float along = -curvature * to_beam.x, across = 1 - curvature * to_beam.y;
  const float radius2 = Square(state.x) + Square(state.y);
  const float miss = (curvature * radius2 - 2 * to_beam.y) / (1 + Sqrt(Square(along) + Square(across)));
  if (Square(miss) < Square(0.2F) * radius2) {
    const float path = Abs(along) > 1e-3F ? Atan2(along, across) / curvature : -to_beam.x;
    distance = SideOf(sector) * (state.tan_lambda * path - state.z);
  }
  return Max(0.0F, Min(distance, kDriftLength - static_cast<float>(times.latest - times.earliest) * work.drift()));
}

struct FitTracks {
  Workspace work;

  LEVEE_HD size_t count() const { return work.stored_tracks(); }

  LEVEE_HD Walker Start(Span<const uint32_t> hits, int32_t anchor) const {
    constexpr size_t kMaxHits = 90;
    const int sector = work.points[hits[0]].sector;
    const auto position = [&](size_t i) {
      const Point point = work.points[hits[i]];
      return RotationBetween(point.sector, sector)(work.PositionOf(point, anchor));
    };
    const size_t last = Min(hits.size(), kMaxHits) - 1;
    return {{TrackState::Through(position(0), position(last / 2), position(last), work.bend()), anchor}, sector};
  }

  LEVEE_HD void Outwards(Walker& walker, const Material& material, Span<uint32_t> hits,
                         Span<Estimate> predictions) const {
    constexpr int kMaxRefused = 3;
    int refused = 0;
    for (size_t i = 0; i < hits.size(); ++i) {
      const Point point = work.points[hits[i]];
      if (!walker.Reach(work, point, material)) {
        hits[i] = kNone;
        continue;
      }
      // Wrong hits at the crowded start can lead the filter astray. It then starts afresh.
      if (refused == kMaxRefused) walker.track.state.Forget(work.bend());
      predictions[i] = walker.track.state.estimate();
      const Estimate measured = walker.Measure(work, point);
      refused = predictions[i].Chi2To(measured) < 2 * work.settings.follow_chi2 ? 0 : refused + 1;
      if (refused == 0) walker.track.state.Update(measured);
    }
  }

  LEVEE_HD static Estimate Combine(const Estimate& a, const Estimate& b) {
    const float share_y = a.var_y / (a.var_y + b.var_y), share_z = a.var_z / (a.var_z + b.var_z);
    return {a.y + share_y * (b.y - a.y), a.z + share_z * (b.z - a.z), share_y * b.var_y, share_z * b.var_z};
  }

  LEVEE_HD void Inwards(Walker& walker, const Material& material, Span<uint32_t> hits, Span<const Estimate> predictions,
                        Track& track) const {
    for (size_t i = hits.size(); i-- > 0;) {
      const uint32_t hit = hits[i];
      if (hit == kNone) continue;
      hits[i] = kNone;
      const Point point = work.points[hit];
      if (!walker.Reach(work, point, material)) continue;
      TrackState& state = walker.track.state;
      const Estimate measured = walker.Measure(work, point);
      if (!(Combine(state.estimate(), predictions[i]).Chi2To(measured) < work.settings.outlier_chi2)) continue;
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
    const TrackingSettings& settings = work.settings;
    const TimeRange times = TimesOf(work, hits);
    Walker walker = Start(hits, times.latest);
    const Material material = Material::For(settings, walker.track.state.q_over_pt, walker.track.state.tan_lambda);
    const Span<Estimate> predictions = work.predictions.Sub(track.hits_at, hits.size());
    Outwards(walker, material, hits, predictions);
    if (!walker.track.state.finite()) return FitOutcome::kNotFinite;
    walker.track.state.Forget(work.bend());
    Inwards(walker, material, hits, predictions, track);

    TrackState& state = track.state;
    const float distance = DistanceFromElectrode(work, state, track.sector, times);
    state.z += SideOf(track.sector) * distance;
    track.t0 = static_cast<float>(times.latest) * (1.0F / Cluster::kPositionScale) - settings.shaping_delay_bins -
               (kDriftLength - distance) / settings.drift_per_bin;
    if (!walker.track.state.finite() || !state.finite() || !IsFinite(track.t0 + track.chi2)) {
      return FitOutcome::kNotFinite;
    }
    // A track that curls tightly leaves the rows after few of them.
    constexpr float kTightCurvature = 0.015F;
    const uint32_t counted = Abs(state.q_over_pt * work.bend()) > kTightCurvature ? 2 * track.hits : track.hits;
    const bool valid =
        state.yy > 0 && state.zz > 0 && state.ss > 0 && state.tt > 0 && state.qq > 0 && Abs(state.sin_phi) < 1;
    return valid && counted >= settings.min_clusters ? FitOutcome::kGood : FitOutcome::kTooShort;
  }

  LEVEE_HD void operator()(uint32_t number) const {
    const uint32_t head = work.tracks[number].head;
    const SectorTrack& first = work.sector_tracks[head];
    Track track{.head = head,
                .hits_at = first.merged_at,
                .hit_slots = first.merged_hits,
                .sector = static_cast<uint8_t>(head / work.room.sector_tracks),
                .row = first.rows[kInner],
                .outcome = FitOutcome::kNoRoom};
    const Span<uint32_t> hits = work.track_hits.Sub(track.hits_at, track.hit_slots);
    if (hits.size() == track.hit_slots) {
      uint32_t filled = 0;
      ForEachChainHit(work, head, [&](uint32_t point) { hits.Store(filled++, point); });
      track.outcome = Fit(hits, track);
    }
    if (track.outcome != FitOutcome::kGood) track.hits = track.hit_slots = 0;
    work.tracks[number] = track;
  }
};

}  // namespace levee::tpc
