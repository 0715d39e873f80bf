// A grid indexes a frame's points by row and time, and knows the detector that turns them into positions.
//
// There are two with the same methods, and the kernels that move tracks are compiled for each. So an ideal detector
// spends neither time nor registers on a map and a field that it does not have.
#pragma once

#include <cstdint>

#include "kernels/tpc/conditions/correction_map.h"
#include "kernels/tpc/conditions/field.h"
#include "kernels/tpc/tracking/workspace.h"

namespace levee::tpc {

// A Bending is what the field does to a track in each cm of transverse path. It follows from the Lorentz force,
// dp/ds = q u x B. With B resolved along z, along the track's transverse direction and to its left:
//   d phi / ds        = q/pT * bend                         bend = -c (Bz - tan(lambda) B_along)
//   d tan(lambda) / ds = q/pT * lift * (1 + tan(lambda)^2)   lift = c B_left
// where c is kCurvaturePerTesla. The size of the momentum stays, so q/pT follows tan(lambda).
struct Bending {
  LEVEE_HD void Lift(float path, float& tan_lambda, float& q_over_pt) const {
    const float angle = q_over_pt * lift * path;
    q_over_pt += q_over_pt * tan_lambda * angle;
    tan_lambda += angle * (1 + Square(tan_lambda));
  }

  float bend;
  float lift = 0;
};

// A PointGrid is that of an ideal detector, whose drift is straight and whose field is uniform.
struct PointGrid {
  static constexpr bool kNeedsCollisionTime = false;
#ifndef BOUND
#define BOUND 0
#endif
  static constexpr int kBlocksPerProcessor = BOUND;  // The kernels that move tracks need no limit on their registers.

  // Returns the bend of the nominal field.
  LEVEE_HD float bend() const { return BendOf(settings); }
  // Returns the z of one step of packed time, in cm.
  LEVEE_HD float drift() const { return DriftOf(settings); }
  LEVEE_HD const RowInfo& RowOf(const Point& point) const { return rows[SectorRow(point.sector, point.row)]; }
  // Returns the point as it was measured, with z counted from this packed time.
  LEVEE_HD Position MeasuredPosition(const Point& point, int32_t from) const {
    return {RowOf(point).x, point.y, SideOf(point.sector) * static_cast<float>(from - point.time) * drift()};
  }
  LEVEE_HD static float DriftOf(const TrackingSettings& settings) {
    return settings.drift_per_bin * (1.0F / Cluster::kPositionScale);
  }

  // Returns the correction of a point that was measured in this row, at `y` and this far from the central electrode.
  LEVEE_HD Position ShiftAt(int /*sector*/, const RowInfo& /*row*/, float /*y*/, float /*distance*/) const {
    return {};
  }
  // `heading` is the track's direction as (cos(phi), sin(phi), tan(lambda)). Both vectors are in the global frame.
  LEVEE_HD Bending BendingAt(const Position& /*at*/, const Position& /*heading*/) const { return {bend()}; }
  LEVEE_HD Material MaterialFor(const TrackState& state) const {
    return Material::For(settings, state.q_over_pt, state.tan_lambda);
  }

  TrackingSettings settings;
  Span<const RowInfo> rows;
  Span<const Point> points;
  Span<const uint32_t> cells;
};

// These set a real detector apart from an ideal one. The map may be empty, and the field uniform.
struct Imperfections {
  CorrectionMap map;
  FieldShape field;
};

struct RealGrid : PointGrid, Imperfections {
  static constexpr bool kNeedsCollisionTime = true;
  static constexpr int kBlocksPerProcessor = 5;  // This leaves a thread 96 registers, and beat 4 on an H100.

  LEVEE_HD static MeasuredPoint InMap(int sector, const RowInfo& row, float y, float distance) {
    return {sector, row.map_place, y / row.x, kDriftLength - distance};
  }

  LEVEE_HD Position ShiftAt(int sector, const RowInfo& row, float y, float distance) const {
    return map.empty() ? Position{} : map.ShiftAt(InMap(sector, row, y, distance));
  }

  LEVEE_HD Bending BendingAt(const Position& at, const Position& heading) const {
    if (field.uniform) return {bend()};
    const Position b = Rotation{heading.x, heading.y}(field.At(at));
    return {bend() * (b.z - heading.z * b.x), -bend() * b.y};
  }
};

// Returns how far a track's points of this packed time lie from the central electrode.
LEVEE_HD float DistanceAt(const PointGrid& grid, const Anchor& anchor, int32_t time) {
  return anchor.distance + static_cast<float>(anchor.time - time) * grid.drift();
}

// Returns the correction of a point on a track with this anchor.
template <class Grid>
LEVEE_HD Position ShiftOf(const Grid& grid, const Point& point, const Anchor& anchor) {
  return grid.ShiftAt(point.sector, grid.RowOf(point), point.y, DistanceAt(grid, anchor, point.time));
}

template <class Grid>
LEVEE_HD Position CorrectedPosition(const Grid& grid, const Point& point, const Anchor& anchor) {
  const Position measured = grid.MeasuredPosition(point, anchor.time), shift = ShiftOf(grid, point, anchor);
  return {measured.x + shift.x, measured.y + shift.y, measured.z + shift.z};
}

}  // namespace levee::tpc
