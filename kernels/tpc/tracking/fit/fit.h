// The final fit is a two-filter Kalman smoother: outwards, then inwards.
// On the way in, each hit is tested against what both directions predict for it.
//
// The corrections and the field at a hit depend on the time of the collision, which follows from the fit. So the first
// round takes that time from three hits, and a track whose fit gives another is fitted again with that.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/tpc/tracking/fit/covariance.h"
#include "kernels/tpc/tracking/merge/merge.h"

namespace levee::tpc {

// Tracks that have to be fitted again are listed for the next round. Their order depends on the threads, but no
// result depends on their order.
struct FitRound {
  int number = 0;
  Span<const uint32_t> listed;  // The first round takes all tracks.
  Span<uint32_t> next;
};

template <class Grid>
struct FitTracks {
  static constexpr int kBlocksPerProcessor = Grid::kBlocksPerProcessor;

  Grid grid;
  Chains chains;
  TrackingCapacities capacity;
  TrackingDemand* demand;
  Span<Track> tracks;
  Span<uint32_t> track_hits;
  Span<Estimate> all_predictions;
  bool leaves_fitted_hits;  // Each prediction is replaced by a FittedHit.
  FitRound round;

  LEVEE_HD size_t count() const {
    return round.number == 0 ? Min(demand->tracks, capacity.tracks)
                             : Min<size_t>(demand->refits[round.number], round.listed.size());
  }

  // Returns the three hits that give the first estimate.
  LEVEE_HD static std::array<uint32_t, 3> StartingHits(Span<const uint32_t> hits) {
    constexpr size_t kMaxHits = 90;  // They are taken from so many.
    const size_t last = Min(hits.size(), kMaxHits) - 1;
    return {hits[0], hits[last / 2], hits[last]};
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
      if (refused == kMaxRefused) moving.state.Forget(grid.bend());
      predictions[i] = moving.state.estimate();
      const Estimate measured = moving.Measure(grid, point);
      refused = predictions[i].Chi2To(measured) < kOutwardChi2Factor * grid.settings.follow_chi2 ? 0 : refused + 1;
      if (refused == 0) moving.state.Update(measured);
    }
  }

  // Returns the weighted mean of two independent estimates.
  LEVEE_HD static Estimate Combine(const Estimate& a, const Estimate& b) {
    const float share_y = a.var_y / (a.var_y + b.var_y), share_z = a.var_z / (a.var_z + b.var_z);
    return {a.y + share_y * (b.y - a.y), a.z + share_z * (b.z - a.z), share_y * b.var_y, share_z * b.var_z};
  }

  LEVEE_HD void Inwards(MovingTrack& moving, const Material& material, Span<uint32_t> hits, Span<Estimate> predictions,
                        Track& track) const {
    TimeErrorTracer<Grid> tracer(track);
    for (size_t i = hits.size(); i-- > 0;) {
      const uint32_t hit = hits[i];
      if (hit == kNone) continue;
      hits[i] = kNone;
      const Point point = grid.points[hit];
      if (!moving.Reach(grid, point, material, tracer.carried())) continue;
      TrackState& state = moving.state;
      const Estimate measured = moving.Measure(grid, point);
      const Estimate expected = Combine(state.estimate(), predictions[i]);
      if (!(expected.Chi2To(measured) < grid.settings.outlier_chi2)) continue;
      const Estimate weighted = AllowingForSplits(measured, state, grid.RowOf(point).height);
      track.chi2 += state.estimate().Chi2To(weighted);
      tracer.Update(grid, moving, point, weighted);
      state.Update(weighted);
      hits[i] = hit;
      if (leaves_fitted_hits) {
        predictions[i] = BitCast<Estimate>(
            FittedHit{state.sin_phi, state.tan_lambda, measured.y - expected.y, measured.z - expected.z});
      }
      ++track.hits;
      track.state = state;
      track.change = tracer.change;
      track.sector = point.sector;
      track.row = point.row;
    }
  }

  // `time` comes in as that for this round, unless this is the first, and goes out as that which the fit gives.
  LEVEE_HD FitOutcome Fit(Span<uint32_t> hits, CollisionTime& time, Track& track) const {
    const TrackingSettings& settings = grid.settings;
    const TimeRange times = TimesOf(grid, hits);
    if (round.number == 0) time = {{times.latest}};
    if (round.number == 0 && Grid::kNeedsCollisionTime) time = GuessCollisionTime(grid, StartingHits(hits), times);
    track.anchor = time.anchor;
    track.distance_sigma = time.sigma;
    MovingTrack moving{{StateThrough(grid, StartingHits(hits), time.anchor), time.anchor}, grid.points[hits[0]].sector};
    const Material material = grid.MaterialFor(moving.state);
    const Span<Estimate> predictions = all_predictions.Sub(track.hits_at, hits.size());
    Outwards(moving, material, hits, predictions);
    if (!moving.state.finite()) return FitOutcome::kNotFinite;
    moving.state.Forget(grid.bend());
    Inwards(moving, material, hits, predictions, track);

    TrackState& state = track.state;
    if (track.hits > 0) time = CollisionTimeOf(grid, state, track.sector, times);
    if (!Grid::kNeedsCollisionTime) track.anchor = time.anchor, track.distance_sigma = time.sigma;
    const float distance = track.anchor.distance;
    state.z += SideOf(track.sector) * distance;
    track.t0 = static_cast<float>(track.anchor.time) * (1.0F / Cluster::kPositionScale) - settings.shaping_delay_bins -
               (kDriftLength - distance) / settings.drift_per_bin;
    if (!moving.state.finite() || !state.finite() || !IsFinite(track.t0 + track.chi2)) {
      return FitOutcome::kNotFinite;
    }
    // A track that curls tightly leaves the rows after few of them.
    constexpr float kTightCurvaturePerCm = 0.015F;  // This is a pT of 0.1 GeV/c at 0.5 T.
    const uint32_t counted =
        Abs(state.q_over_pt * grid.bend()) > kTightCurvaturePerCm ? kCurlingClusterWeight * track.hits : track.hits;
    const bool valid = state.yy > 0 && state.zz > 0 && state.ss > 0 && state.tt > 0 &&
                       (state.qq > 0 || grid.bend() == 0) && Abs(state.sin_phi) < 1;
    return valid && counted >= settings.min_clusters ? FitOutcome::kGood : FitOutcome::kTooShort;
  }

  // Tells whether a track has to be fitted again, because its fit gives another time than it was made with.
  LEVEE_HD bool NeedsAnotherRound(const Track& track, const CollisionTime& found) const {
    // This is a twelfth of the error of a track from the beam line, and moves no point by more than about 0.04 cm.
    constexpr float kSettledCm = 0.5F;
    return Grid::kNeedsCollisionTime && round.number + 1 < kFitRounds &&
           (Abs(found.anchor.distance - track.anchor.distance) > kSettledCm || found.sigma != track.distance_sigma);
  }

  LEVEE_HD void operator()(uint32_t item) const {
    const uint32_t number = round.number == 0 ? item : round.listed[item];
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
      CollisionTime time{};
      if (round.number != 0) time = {tracks[number].anchor, tracks[number].distance_sigma};
      track.outcome = Fit(hits, time, track);
      if (NeedsAnotherRound(track, time)) {
        track.anchor = time.anchor;
        track.distance_sigma = time.sigma;
        round.next.Store(AtomicAdd(demand->refits[round.number + 1], 1), number);
      }
    }
    if (track.outcome == FitOutcome::kNotFinite) AtomicAdd(demand->failed_fits, 1);
    if (track.outcome != FitOutcome::kGood) track.hits = track.hit_slots = 0;
    tracks[number] = track;
  }
};

}  // namespace levee::tpc
