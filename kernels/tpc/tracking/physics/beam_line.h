// Takes each track to where it passes nearest to the beam line, through the field but no material, and writes the
// table track_physics.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/model/collision_time.h"
#include "kernels/tpc/tracking/tracker.h"

namespace levee::tpc {

// A GlobalTrack is a track in the global frame, in which it may point in any direction.
struct GlobalTrack {
  LEVEE_HD static GlobalTrack Of(const Track& track) {
    const TrackState& state = track.state;
    const Rotation to_global = RotationToGlobal(track.sector);
    return {to_global({state.x, state.y, state.z}),
            to_global({Sqrt(1 - Square(state.sin_phi)), state.sin_phi, state.tan_lambda}), state.q_over_pt};
  }

  LEVEE_HD Approach ApproachIn(const Bending& bending) const {
    return Approach::Of(at, {heading.x, heading.y}, q_over_pt * bending.bend);
  }

  // Moves along a helix that turns by less than about half a radian, for which these series of sine and cosine are
  // exact in floats.
  LEVEE_HD void Advance(float path, const Bending& bending) {
    const float half_turn = 0.5F * path * q_over_pt * bending.bend, square = Square(half_turn);
    const float sine_over_angle = 1 - square / 6 * (1 - square / 20);
    const Rotation turn{1 - square / 2 * (1 - square / 12 * (1 - square / 30)), -half_turn * sine_over_angle};
    const Position chord = turn(heading);
    at = {at.x + path * sine_over_angle * chord.x, at.y + path * sine_over_angle * chord.y, at.z + path * heading.z};
    heading = turn(chord);
    bending.Lift(path, heading.z, q_over_pt);
  }

  // Each step covers its share of the way that is left, in the field at its middle.
  LEVEE_HD void MoveToBeamLine(const RealGrid& grid) {
    constexpr int kSteps = 8;  // The way is at most half a turn.
    for (int left = kSteps; left > 0; --left) {
      const Bending here = grid.BendingAt(at, heading);
      const float path = -ApproachIn(here).path / static_cast<float>(left);
      GlobalTrack middle = *this;
      middle.Advance(0.5F * path, here);
      Advance(path, grid.BendingAt(middle.at, middle.heading));
    }
  }

  Position at;
  Position heading;  // It holds cos(phi), sin(phi) and tan(lambda).
  float q_over_pt;
};

struct WritePhysics {
  RealGrid grid;
  FrameTracks tracks;
  Span<const Leg> legs;  // They are empty if no column needs them.
  const uint32_t* first_row;
  TrackColumns::Physics columns;

  LEVEE_HD size_t count() const { return tracks.count(); }

  LEVEE_HD uint32_t FirstLegOf(uint32_t number) const {
    constexpr int kMaxLegs = 1024;  // No particle turns so often, and it bounds the time.
    for (int leg = 1; leg < kMaxLegs && !legs.empty() && legs[number].earlier != kNone; ++leg)
      number = legs[number].earlier;
    return number;
  }

  LEVEE_HD void operator()(uint32_t number) const {
    constexpr float kMinQOverPt = 1e-9F;  // This keeps the momentum of an exactly straight track finite.
    const Track& track = tracks.tracks[number];
    if (track.hits == 0) return;
    GlobalTrack global = GlobalTrack::Of(track);
    global.MoveToBeamLine(grid);
    const bool has_field = grid.bend() != 0;
    const float pt = has_field ? 1 / Max(Abs(global.q_over_pt), kMinQOverPt) : 0;
    // The pseudorapidity is asinh(tan(lambda)).
    const float tan_lambda = global.heading.z, eta = kLn2 * Log2(Abs(tan_lambda) + Sqrt(1 + Square(tan_lambda)));
    float phi = Atan2(global.heading.y, global.heading.x);
    if (phi < 0) phi = phi + kTwoPi < kTwoPi ? phi + kTwoPi : 0;
    const float dca = global.ApproachIn(grid.BendingAt(global.at, global.heading)).miss;

    const size_t row = *first_row + track.row_out;
    columns.Store(row, track.row_out, {pt, tan_lambda < 0 ? -eta : eta, phi, dca});
    columns.charge.Store(row, static_cast<int8_t>(!has_field ? 0 : global.q_over_pt < 0 ? -1 : 1));
    const uint32_t first = FirstLegOf(number);
    columns.later_leg.Store(row, first != number ? 1 : 0);
    columns.first_leg.Store(row, tracks.tracks[first].row_out);
  }
};

}  // namespace levee::tpc
