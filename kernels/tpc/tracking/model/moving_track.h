// Moves a track from row to row or from hit to hit, in the space of the corrected points.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/model/cluster_errors.h"
#include "kernels/tpc/tracking/model/point_grid.h"

namespace levee::tpc {

// The methods that return false could not move the track, and leave its state as it was.
struct MovingTrack : AnchoredState {
  // These return where the pads see the track.
  LEVEE_HD float measured_x() const { return state.x - shift.x; }
  LEVEE_HD float measured_y() const { return state.y - shift.y; }

  template <class Grid>
  LEVEE_HD Bending BendingIn(const Grid& grid) const {
    const Rotation to_global = RotationToGlobal(sector);
    return grid.BendingAt(to_global({state.x, state.y, state.z + SideOf(sector) * anchor.distance}),
                          to_global({Sqrt(Max(0.0F, 1 - Square(state.sin_phi))), state.sin_phi, state.tan_lambda}));
  }

  // Moves to where the track meets the next row of its sector. With a map, a row has no fixed x, and the map has no
  // inverse. But the last row's correction says nearly where this row will see the track, and the map is read there.
  template <class Grid>
  LEVEE_HD bool ReachRow(const Grid& grid, const RowInfo& row, float bend, const Material& material) {
    const float path = (row.x + shift.x - state.x) * state.secant();
    const float measured_z = state.z + path * state.tan_lambda - shift.z;
    shift =
        grid.ShiftAt(sector, row, measured_y() + path * state.sin_phi, anchor.distance + SideOf(sector) * measured_z);
    return state.MoveTo(row.x + shift.x, bend, material);
  }

  // Returns by how much the correction changes for each cm of measured x, on the way to a row that lies a few ahead.
  // `trend` is what that was until here.
  template <class Grid>
  LEVEE_HD Position TrendTowards(const Grid& grid, const RowInfo& row, const Position& trend) const {
    const float ahead = row.x - measured_x(), path = ahead * (1 + trend.x) * state.secant();
    constexpr float kSameRowWithinCm = 0.3F;
    if (Abs(ahead) < kSameRowWithinCm) return trend;
    const float measured_z = state.z - shift.z + path * state.tan_lambda - ahead * trend.z;
    const Position there = grid.ShiftAt(sector, row, measured_y() + path * state.sin_phi - ahead * trend.y,
                                        anchor.distance + SideOf(sector) * measured_z);
    const float per_cm = 1 / ahead;
    return {(there.x - shift.x) * per_cm, (there.y - shift.y) * per_cm, (there.z - shift.z) * per_cm};
  }

  // Takes the correction along its trend to the next row, where the track then has to be moved.
  LEVEE_HD void ShiftTo(const RowInfo& row, const Position& trend) {
    const float ahead = row.x - measured_x();
    shift = {shift.x + ahead * trend.x, shift.y + ahead * trend.y, shift.z + ahead * trend.z};
  }

  // Moves to the corrected x of a point of the track's own sector.
  template <class Grid>
  LEVEE_HD bool ReachInSector(const Grid& grid, const Point& point, const Material& material,
                              StateChange* change = nullptr) {
    const Position its_shift = ShiftOf(grid, point, anchor);
    const Bending bending = BendingIn(grid);
    const float x = grid.RowOf(point).x + its_shift.x, dx = x - state.x;
    if (!state.MoveTo(x, bending.bend, material, change)) return false;
    if (bending.lift != 0) bending.Lift(dx * state.secant(), state.tan_lambda, state.q_over_pt);
    shift = its_shift;
    return true;
  }

  // Expresses the track in the frame of another sector.
  LEVEE_HD bool TurnTo(const PointGrid& grid, int other, StateChange* change = nullptr) {
    const Rotation rotation = RotationBetween(sector, other);
    if (!state.Rotate(rotation, grid.bend(), change)) return false;
    // The time at which the track crosses the electrode is known only as well as the hits beside it.
    constexpr float kCrossingVarianceCm2 = 1;
    if (SideOf(other) != SideOf(sector)) state.zz += kCrossingVarianceCm2;
    shift = rotation(shift);
    sector = other;
    return true;
  }

  // Moves to a point of any sector.
  template <class Grid>
  LEVEE_HD bool Reach(const Grid& grid, const Point& point, const Material& material, StateChange* change = nullptr) {
    MovingTrack moved = *this;
    StateChange moved_change = change != nullptr ? *change : StateChange();
    StateChange* carried = change != nullptr ? &moved_change : nullptr;
    if (point.sector != sector && !moved.TurnTo(grid, point.sector, carried)) return false;
    if (!moved.ReachInSector(grid, point, material, carried)) return false;
    *this = moved;
    if (change != nullptr) *change = moved_change;
    return true;
  }

  // Returns the measurement of the point that the track has reached.
  LEVEE_HD Estimate Measure(const PointGrid& grid, const Point& point) const;

  int sector;
  Position shift{};  // This is the correction where the track is.
};

// Measures the points of one row for one track, which has reached that row.
class PointMeasurer {
 public:
  LEVEE_HD PointMeasurer(const PointGrid& grid, const MovingTrack& track, const RowInfo& row)
      : anchor_(track.anchor.time),
        drift_(SideOf(track.sector) * grid.drift()),
        shift_(track.shift),
        from_angles_(VariancesFromAngles(track.state, row.height)) {}

  LEVEE_HD Estimate operator()(const Point& point) const {
    return {point.y + shift_.y, static_cast<float>(anchor_ - point.time) * drift_ + shift_.z,
            static_cast<float>(point.var_y) * Point::kVarianceUnit + from_angles_.y,
            static_cast<float>(point.var_z) * Point::kVarianceUnit + from_angles_.z};
  }

  // |z| has to be below 1e4 cm.
  LEVEE_HD int32_t TimeAt(float z) const { return anchor_ - static_cast<int32_t>((z - shift_.z) / drift_); }
  LEVEE_HD float angle_z() const { return from_angles_.z; }

 private:
  int32_t anchor_;
  float drift_;
  Position shift_;
  ClusterVariances from_angles_;
};

LEVEE_HD Estimate MovingTrack::Measure(const PointGrid& grid, const Point& point) const {
  return PointMeasurer(grid, *this, grid.RowOf(point))(point);
}

}  // namespace levee::tpc
