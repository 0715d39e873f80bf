// Writes the tables that hold the fit's own results.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/reduce/place.h"
#include "kernels/tpc/tracking/fit/covariance.h"
#include "kernels/tpc/tracking/tracker.h"

namespace levee::tpc {

// Gives each track its rows in the tables. Each of kSectors blocks takes an equal part of the tracks.
struct PlaceTrackRows {
  static constexpr int kThreads = kLonePlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  TrackingDemand* demand;
  Span<Track> all_tracks;
  Span<uint32_t> track_offsets, hit_offsets;
  bool summed;  // The first launch only sums up each part.

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t part = thread.block();
    const Span<Track> filled = all_tracks.Sub(0, demand->tracks);
    const size_t share = CeilDiv(filled.size(), kSectors);
    const Span<Track> tracks = filled.Sub(part * share, share);
    const auto count = static_cast<uint32_t>(tracks.size());
    const uint32_t rows = reduce::PlaceInBlock(
        thread, shared, count, summed ? SumBefore(demand->part_tracks, part) : 0,
        [&](uint32_t i) { return Min(tracks[i].hits, 1); },
        [&](uint32_t i, uint32_t offset, uint32_t) { tracks[i].row_out = offset; });
    const uint32_t hits = reduce::PlaceInBlock(
        thread, shared, count, summed ? SumBefore(demand->part_hits, part) : 0,
        [&](uint32_t i) { return tracks[i].hits; },
        [&](uint32_t i, uint32_t offset, uint32_t) { tracks[i].hits_out = offset; });
    if (thread.index() != 0) return;
    if (!summed) {
      demand->part_tracks[part] = rows;
      demand->part_hits[part] = hits;
    } else if (part + 1 == kSectors) {
      track_offsets[1] = track_offsets[0] + rows;
      hit_offsets[1] = hit_offsets[0] + hits;
    }
  }
};

struct WriteTracks {
  TrackingSettings settings;
  FrameTracks tracks;
  const uint32_t* first_row;
  TrackColumns::Tracks columns;
  TrackColumns::Covariance covariance_columns;

  LEVEE_HD size_t count() const { return tracks.count(); }
  LEVEE_HD void operator()(uint32_t number) const {
    const Track& track = tracks.tracks[number];
    if (track.hits == 0) return;
    const TrackState& state = track.state;
    const Covariance covariance(state, track.change, track.row, settings.field_tesla != 0);
    const size_t row = *first_row + track.row_out;
    columns.Store(row, track.row_out,
                  {SectorAngle(track.sector), state.x, state.y, state.z, state.sin_phi, state.tan_lambda,
                   state.q_over_pt, track.t0, track.chi2, covariance.Sigma(0), covariance.Sigma(1), covariance.Sigma(2),
                   covariance.Sigma(3), covariance.Sigma(4)});
    columns.n_clusters.Store(row, track.hits);
    if (!covariance_columns.wanted()) return;
    const Covariance::Triangle triangle = covariance.PositiveDefinite();
    std::array<float, kCovariances + 1> values{};
    for (size_t i = 0; i < kCovariances; ++i) values[i] = triangle[i];
    values.back() = track.distance_sigma / settings.drift_per_bin;
    covariance_columns.Store(row, track.row_out, values);
  }
};

// A KeptHit is one row of the tables that have a row for each hit.
struct KeptHit {
  size_t row;
  size_t slot;  // This is its place among the hits of all tracks.
  uint32_t point;
};

// Calls write(track, hit) for each hit that the fit kept. A warp takes a track. Tables list hits from the outside in.
template <class Write>
struct EachKeptHit {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  FrameTracks tracks;
  const uint32_t* first_row;
  Write write;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    const uint64_t lower_ranks = LowerRanks(thread);
    tracks.ForEachByWarp(thread, [&](uint32_t number) {
      const Track& track = tracks.tracks[number];
      const Span<const uint32_t> hits = tracks.HitsOf(number);
      size_t end = size_t{*first_row} + track.hits_out + track.hits;
      for (size_t first = 0; first < hits.size(); first += Thread::kWarp) {
        const size_t index = first + thread.rank_in_warp();
        const uint32_t hit = hits.Load(index, kNone);
        const uint64_t kept = thread.Ballot(hit != kNone);
        if (hit != kNone) write(track, {end - 1 - PopCount(kept & lower_ranks), track.hits_at + index, hit});
        end -= PopCount(kept);
      }
    });
  }
};

struct WriteTrackHit {
  Span<uint32_t> hit_track, hit_cluster;

  LEVEE_HD void operator()(const Track& track, const KeptHit& hit) const {
    hit_track.Store(hit.row, track.row_out);
    hit_cluster.Store(hit.row, hit.point);
  }
};

struct WriteResidual {
  RealGrid grid;
  Span<const Estimate> fitted_hits;
  TrackColumns::Residuals columns;

  LEVEE_HD void operator()(const Track& track, const KeptHit& hit) const {
    const auto fitted = BitCast<FittedHit>(fitted_hits[hit.slot]);
    const Point point = grid.points[hit.point];
    const Position shift = ShiftOf(grid, point, track.anchor);
    // The measured point lies at another x, to which the track is continued along its tangent.
    const float path = shift.x * SecantOf(fitted.sin_phi);
    columns.Store(
        hit.row, track.row_out,
        {grid.RowOf(point).x + shift.x, fitted.residual_y, fitted.residual_z,
         fitted.residual_y - shift.y + path * fitted.sin_phi, fitted.residual_z - shift.z + path * fitted.tan_lambda});
  }
};

}  // namespace levee::tpc
