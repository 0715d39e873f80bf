// The fit ends at a track's inner end. One more pass outwards, through the hits that it kept, gives the outer end.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/tpc/tracking/fit/covariance.h"
#include "kernels/tpc/tracking/tracker.h"

namespace levee::tpc {

struct WriteOuterStates {
  RealGrid grid;
  FrameTracks tracks;
  const uint32_t* first_row;
  TrackColumns::Outer columns;

  LEVEE_HD size_t count() const { return tracks.count(); }

  // A track that runs almost along the rows may turn back just before a hit that the way in has reached. It is then put
  // on that hit, and keeps only what it knows of its momentum.
  LEVEE_HD void RestartAt(const Point& point, MovingTrack& moving) const {
    TrackState& state = moving.state;
    const float sine = Min(Max(state.sin_phi, -1.0F), 1.0F), qq = state.qq, tt = state.tt;
    const float turned = RotationBetween(moving.sector, point.sector)({Sqrt(1 - Square(sine)), sine, 0}).y;
    const Position at = CorrectedPosition(grid, point, moving.anchor);
    state.x = at.x, state.y = at.y, state.z = at.z;
    state.sin_phi = Min(Max(turned, -TrackState::kMaxStartSine), TrackState::kMaxStartSine);
    state.Forget(grid.bend());
    state.qq = qq, state.tt = tt;
    moving.sector = point.sector;
    moving.shift = ShiftOf(grid, point, moving.anchor);
  }

  LEVEE_HD void operator()(uint32_t number) const {
    const Track& track = tracks.tracks[number];
    if (track.hits == 0) return;
    MovingTrack moving{{track.state, track.anchor}, track.sector};
    TrackState& state = moving.state;
    state.z -= SideOf(track.sector) * track.anchor.distance;
    state.Forget(grid.bend());
    const Material material = grid.MaterialFor(state);
    TimeErrorTracer<RealGrid> tracer(track);
    int row = track.row;
    for (const uint32_t hit : tracks.HitsOf(number)) {
      if (hit == kNone) continue;
      const Point point = grid.points[hit];
      if (!moving.Reach(grid, point, material, tracer.carried())) RestartAt(point, moving);
      const Estimate measured = AllowingForSplits(moving.Measure(grid, point), state, grid.RowOf(point).height);
      tracer.Update(grid, moving, point, measured);
      state.Update(measured);
      row = point.row;
    }
    std::array<float, kPlaceValues + kCovariances> values{SectorAngle(moving.sector),
                                                          state.x,
                                                          state.y,
                                                          state.z + SideOf(moving.sector) * track.anchor.distance,
                                                          Min(Max(state.sin_phi, -kMaxSine), kMaxSine),
                                                          state.tan_lambda,
                                                          state.q_over_pt};
    const Covariance::Triangle covariance = Covariance(state, tracer.change, row, grid.bend() != 0).PositiveDefinite();
    for (size_t i = 0; i < kCovariances; ++i) values[kPlaceValues + i] = covariance[i];
    columns.Store(*first_row + track.row_out, track.row_out, values);
  }
};

}  // namespace levee::tpc
