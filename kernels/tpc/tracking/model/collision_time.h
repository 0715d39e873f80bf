// Readout is continuous, so the time of a track's collision has to be estimated from the track. The rules are those of
// ALICE's O2. An Anchor holds the result, as the distance of one hit from the central electrode.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/tpc/tracking/model/point_grid.h"

namespace levee::tpc {

// A track that says nothing of its origin is given a pseudorapidity of 0.5, the middle of the TPC's range.
inline constexpr float kTypicalTanLambda = 0.521F;
// Vertices are spread along the beam line with this sigma.
inline constexpr float kVertexSigmaCm = 6;

struct CollisionTime {
  Anchor anchor;  // It is at the track's latest hit, or at the electrode if the track crosses that.
  float sigma;    // This is the error of the anchor's distance, in cm.
};

struct TimeRange {
  int32_t earliest = INT32_MAX, latest = 0;
  float latest_x = 0;
  // If the latest hit lay on the electrode, it would be measured at this distance from it. That is 0 without a map.
  float electrode = 0;
  bool crosses_electrode = false;
};

template <class Grid>
LEVEE_HD TimeRange TimesOf(const Grid& grid, Span<const uint32_t> hits) {
  TimeRange range;
  Point last = grid.points[hits[0]];
  const float side = SideOf(last.sector);
  for (const uint32_t hit : hits) {
    const Point point = grid.points[hit];
    range.earliest = Min(range.earliest, point.time);
    range.crosses_electrode |= SideOf(point.sector) != side;
    if (point.time >= last.time) last = point;
  }
  range.latest = last.time;
  range.latest_x = grid.RowOf(last).x;
  if (Grid::kNeedsCollisionTime) range.electrode = -SideOf(last.sector) * ShiftOf(grid, last, {last.time, 0}).z;
  return range;
}

// Returns the anchor of a track whose points of this time are measured at this distance from the electrode. Its own
// distance is 0, so z counts from the same place on both sides.
LEVEE_HD Anchor AnchorOnElectrode(const PointGrid& grid, int32_t time, float distance) {
  return {time + static_cast<int32_t>(distance / grid.drift()), 0};
}

// An Approach is where a circle passes nearest to the beam line.
struct Approach {
  // `heading` is the direction in which the circle passes through `at`, and a positive curvature turns it to the left.
  LEVEE_HD static Approach Of(const Position& at, const Rotation& heading, float curvature) {
    constexpr float kStraightBelowRad = 1e-3F;  // A track that turns by less is taken as straight.
    const Position to_beam = heading({-at.x, -at.y, 0});
    // This is the beam line as seen from the centre of the circle, in units of its radius.
    const float along = -curvature * to_beam.x, across = 1 - curvature * to_beam.y;
    const float radius2 = Square(at.x) + Square(at.y);
    // The miss is |R - d| for a centre at distance d, written as (d^2 - R^2) / (d + R) so that a straight track is
    // safe.
    const float miss = (curvature * radius2 - 2 * to_beam.y) / (1 + Sqrt(Square(along) + Square(across)));
    const bool turns = Abs(along) > kStraightBelowRad;
    return {miss, turns ? Atan2(along, across) / curvature : -to_beam.x};
  }

  float miss;  // This is the distance there. It is positive if the beam line lies to the right.
  float path;  // The place lies this far back along the circle.
};

// The state's z counts from the latest hit.
LEVEE_HD CollisionTime CollisionTimeOf(const PointGrid& grid, const TrackState& state, int sector,
                                       const TimeRange& times) {
  // The errors are those of a track that crosses the electrode, and of one that neither does that nor points to the
  // beam.
  constexpr float kCrossingSigmaCm = 0.5F, kUnknownSigmaCm = 50;
  if (times.crosses_electrode) return {AnchorOnElectrode(grid, times.latest, times.electrode), kCrossingSigmaCm};
  // A track that points at the beam line is taken to start there at z = 0. It may miss by this share of its radius,
  // which was tuned on simulated frames.
  constexpr float kMaxMissShare = 0.2F;
  const Approach nearest = Approach::Of({state.x, state.y, 0}, {Sqrt(Max(1 - Square(state.sin_phi), 0)), state.sin_phi},
                                        state.q_over_pt * grid.bend());
  const bool points = Square(nearest.miss) < Square(kMaxMissShare) * (Square(state.x) + Square(state.y));
  const float distance =
      points ? SideOf(sector) * (state.tan_lambda * nearest.path - state.z) : kTypicalTanLambda * times.latest_x;
  const float most = kDriftLength - static_cast<float>(times.latest - times.earliest) * grid.drift();
  return {{times.latest, Max(times.electrode, Min(distance, most))}, points ? kVertexSigmaCm : kUnknownSigmaCm};
}

// Returns the state at the first of three hits, which come from the inside out, in the frame of that one's sector.
template <class Grid>
LEVEE_HD TrackState StateThrough(const Grid& grid, const std::array<uint32_t, 3>& hits, const Anchor& anchor) {
  const int sector = grid.points[hits[0]].sector;
  const auto position = [&](uint32_t hit) {
    const Point point = grid.points[hit];
    return RotationBetween(point.sector, sector)(CorrectedPosition(grid, point, anchor));
  };
  return TrackState::Through(position(hits[0]), position(hits[1]), position(hits[2]), grid.bend());
}

// Estimates the time from three hits. Their corrections depend on it, so the estimate is made several times. Each is
// about ten times nearer to the answer than the one before.
template <class Grid>
LEVEE_HD CollisionTime GuessCollisionTime(const Grid& grid, const std::array<uint32_t, 3>& hits,
                                          const TimeRange& times) {
  constexpr int kEstimates = 3;
  CollisionTime time{{times.latest, kTypicalTanLambda * times.latest_x}};
  LEVEE_NO_UNROLL
  for (int estimate = 0; estimate < kEstimates; ++estimate)
    time = CollisionTimeOf(grid, StateThrough(grid, hits, time.anchor), grid.points[hits[0]].sector, times);
  return time;
}

// Estimates the time from two points of one sector that are too close to show a curvature. The track is taken to be
// the circle through them and the beam line. The anchor is at the inner point.
template <class Grid>
LEVEE_HD Anchor GuessAnchorFromChord(const Grid& grid, const Point& inner, const Point& outer) {
  constexpr int kEstimates = 2;
  // A track that would have started this far on the other side of the electrode does not come from a collision.
  constexpr float kMostBeyondElectrodeCm = 3 * kVertexSigmaCm;
  const float typical = kTypicalTanLambda * grid.RowOf(inner).x;
  Anchor anchor{inner.time, typical};
  LEVEE_NO_UNROLL
  for (int estimate = 0; estimate < kEstimates; ++estimate) {
    const Position a = CorrectedPosition(grid, inner, anchor), b = CorrectedPosition(grid, outer, anchor);
    const float chord2 = Square(b.x - a.x) + Square(b.y - a.y), radius2 = Square(a.x) + Square(a.y);
    // The arc from the beam line is r * alpha / sin(alpha), where alpha is the angle between the track and the radius.
    // The series of that ratio starts with 1 + sin^2 / 6 + 3 sin^4 / 40.
    const float sine2 = Square(a.x * b.y - a.y * b.x) / (chord2 * radius2);
    const float chords = Sqrt(radius2 / chord2) * (1 + sine2 * (1.0F / 6 + 3.0F / 40 * sine2));
    const float distance = SideOf(inner.sector) * ((b.z - a.z) * chords - a.z);
    anchor.distance = distance > -kMostBeyondElectrodeCm ? Min(Max(0.0F, distance), kDriftLength) : typical;
  }
  return anchor;
}

}  // namespace levee::tpc
