// A track has a state at one x of a sector's frame, which a Kalman filter moves and updates.
// See R. Fruehwirth, Nucl. Instrum. Meth. A 262 (1987) 444.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/math.h"
#include "kernels/guard/finite.h"
#include "kernels/tpc/tracking/settings.h"

namespace levee::tpc {

LEVEE_HD float Square(float value) { return value * value; }

inline constexpr float kTwoPi = 6.28318531F, kLn2 = 0.693147181F;

// A unit charge with 1 GeV/c in a field of 1 T has this curvature, in 1/cm. It is the speed of light in these units.
inline constexpr float kCurvaturePerTesla = 0.00299792458F;

// Returns the curvature, in 1/cm, of a track whose q/pT is 1.
LEVEE_HD float BendOf(const TrackingSettings& settings) { return -kCurvaturePerTesla * settings.field_tesla; }

struct Rotation {
  float cos, sin;

  // Returns the position in a frame that is turned by this angle about z.
  LEVEE_HD Position operator()(const Position& at) const {
    return {at.x * cos + at.y * sin, at.y * cos - at.x * sin, at.z};
  }
  LEVEE_HD Rotation Inverse() const { return {cos, -sin}; }
};

// Returns the rotation from a sector's frame to the global one.
LEVEE_HD Rotation RotationToGlobal(int sector) {
  // The first nine sectors stand at 10, 30, 50 and so on up to 170 degrees, and the next nine opposite them.
  static constexpr std::array<Rotation, kSectorsPerSide / 2> kUpperHalf{{{0.984807753F, 0.173648178F},
                                                                         {0.866025404F, 0.5F},
                                                                         {0.642787610F, 0.766044443F},
                                                                         {0.342020143F, 0.939692621F},
                                                                         {0, 1},
                                                                         {-0.342020143F, 0.939692621F},
                                                                         {-0.642787610F, 0.766044443F},
                                                                         {-0.866025404F, 0.5F},
                                                                         {-0.984807753F, 0.173648178F}}};
  constexpr int kHalf = kSectorsPerSide / 2;
  const Rotation upper = kUpperHalf[sector % kHalf];
  return sector % kSectorsPerSide < kHalf ? upper.Inverse() : Rotation{-upper.cos, upper.sin};
}

// Returns the rotation from the frame of one sector to that of another.
LEVEE_HD Rotation RotationBetween(int from, int to) {
  constexpr Rotation kOneSector{0.939692621F, 0.342020143F};  // A sector spans 20 degrees.
  const int ahead = (to - from + 2 * kSectors) % kSectorsPerSide;
  const bool back = ahead > kSectorsPerSide / 2;
  Position axis{1, 0, 0};
  for (int left = back ? kSectorsPerSide - ahead : ahead; left > 0; --left) axis = kOneSector(axis);
  return {axis.x, back ? axis.y : -axis.y};
}

// A Material says what a cm of gas does to a particle of one momentum.
struct Material {
  // The variance of the scattering angle is by Highland's formula without its logarithmic term,
  //   theta0^2 = (13.6 MeV / (beta p))^2 x / X0,
  // and the loss is the Bethe formula's leading term, dE/dx = (its minimum) / beta^2, with dp/p = dE / (beta p).
  // Both are in the Particle Data Group's review "Passage of particles through matter".
  LEVEE_HD static Material For(const TrackingSettings& settings, float q_over_pt, float tan_lambda) {
    constexpr float kHighlandScaleGev = 0.0136F;
    constexpr float kPionMassSquaredGev2 = 0.01948F;
    // Tracks are fitted as pions, but kaons and protons scatter more. This factor was tuned on simulated frames.
    constexpr float kSpeciesMixFactor = 1.4F;
    // This bound is in (c/GeV)^2. Particles below 33 MeV/c stop within a few rows.
    constexpr float kMaxInverseP2 = 900;
    // Without a field the momentum is unknown, and every track is taken as a pion of 0.5 GeV/c.
    constexpr float kInverseP2WithoutField = 4;
    const bool has_field = settings.field_tesla != 0;
    const float secant2 = 1 + Square(tan_lambda);
    const float path = Sqrt(secant2);
    const float inverse_p2 = has_field ? Min(Square(q_over_pt) / secant2, kMaxInverseP2) : kInverseP2WithoutField;
    const float species = has_field ? kSpeciesMixFactor : 1;
    const float inverse_beta2 = 1 + kPionMassSquaredGev2 * inverse_p2;
    return {
        species * kHighlandScaleGev * kHighlandScaleGev * inverse_p2 * inverse_beta2 * path / settings.radiation_length,
        settings.energy_loss * inverse_beta2 * Sqrt(inverse_p2 * inverse_beta2) * path};
  }

  // Both effects are for a cm of transverse path.
  float scattering = 0;  // This is the variance of the angle, in rad^2.
  float loss = 0;        // This is the relative loss of momentum.
};

// An Estimate is a measurement or a prediction of y and z.
struct alignas(16) Estimate {
  float y, z;
  float var_y, var_z;

  LEVEE_HD float Chi2To(const Estimate& other) const {
    return Square(y - other.y) / (var_y + other.var_y) + Square(z - other.z) / (var_z + other.var_z);
  }
};

// Beyond this |sin_phi|, or 78 degrees, a track runs along the rows, and x is no good as its parameter.
inline constexpr float kMaxSine = 0.98F;

// Returns a track's transverse path for each cm along x, which is 1 / cos(phi).
LEVEE_HD float SecantOf(float sin_phi) { return 1 / Sqrt(1 - Square(Min(Abs(sin_phi), kMaxSine))); }

// A StateChange says how the five parameters of a state would differ if its measurements did. The filter is linear in
// them, so it carries a change along with the state, by the same derivatives and gains.
struct StateChange {
  float y = 0, z = 0, sin_phi = 0, tan_lambda = 0, q_over_pt = 0;
};

// The bending plane and z are filtered apart: they are coupled only through the path length, which is well known.
// The operations that return false leave the state as it was. Without a field, `bend` is 0, and so are q_over_pt
// and its covariances.
struct TrackState {
  // A first estimate is held well within kMaxSine.
  static constexpr float kMaxStartSine = 0.95F;
  static constexpr float kMaxStartHalfTurnSine = 0.9F;

  float x, y, z;
  float sin_phi;     // This is the sine of the direction in the bending plane, from the x axis.
  float tan_lambda;  // This is dz for each cm of transverse path.
  float q_over_pt;   // The unit is c/GeV.
  // These are the two covariance matrices. Here and in derivatives, s, t and q stand for sin_phi, tan_lambda and
  // q_over_pt.
  float yy, ys, yq, ss, sq, qq;
  float zz, zt, tt;

  // Returns the state at `first`, on the circle through three points in the order of rising x. The covariance claims
  // no knowledge.
  LEVEE_HD static TrackState Through(const Position& first, const Position& middle, const Position& last, float bend) {
    const float ax = middle.x - first.x, ay = middle.y - first.y;
    const float bx = last.x - first.x, by = last.y - first.y;
    const float chord = Sqrt(Square(bx) + Square(by));
    const float sides = Sqrt((Square(ax) + Square(ay)) * (Square(bx - ax) + Square(by - ay)));
    // This is the sine of half the angle by which the track turns along the chord.
    const float half_turn =
        bend == 0 ? 0 : Min(Max((ax * by - ay * bx) / sides, -kMaxStartHalfTurnSine), kMaxStartHalfTurnSine);
    const float sine = (by * Sqrt(1 - Square(half_turn)) - bx * half_turn) / chord;
    TrackState state{first.x, first.y, first.z, Min(Max(sine, -kMaxStartSine), kMaxStartSine)};
    // The arc is chord * asin(s) / s, which is chord * (1 + s^2 / 6) to second order.
    state.tan_lambda = (last.z - first.z) / (chord * (1 + Square(half_turn) / 6));
    state.q_over_pt = bend == 0 ? 0 : 2 * half_turn / (chord * bend);
    state.Forget(bend);
    return state;
  }

  // Resets the covariance to values so wide that the next hits decide. Much wider ones would cost digits.
  LEVEE_HD void Forget(float bend) {
    constexpr float kPositionVarianceCm2 = 4;
    constexpr float kSinPhiVariance = 0.02F;
    constexpr float kTanLambdaVariance = 0.1F;
    constexpr float kCurvatureSigmaPerCm = 0.01F;
    ys = yq = sq = zt = 0;
    yy = zz = kPositionVarianceCm2;
    ss = kSinPhiVariance;
    tt = kTanLambdaVariance;
    qq = bend == 0 ? 0 : Square(kCurvatureSigmaPerCm / bend);
  }

  LEVEE_HD void Widen(float factor) {
    yy *= factor, ys *= factor, yq *= factor, ss *= factor, sq *= factor, qq *= factor;
    zz *= factor, zt *= factor, tt *= factor;
  }

  LEVEE_HD Estimate estimate() const { return {y, z, yy, zz}; }

  LEVEE_HD float secant() const { return SecantOf(sin_phi); }

  LEVEE_HD bool finite() const { return IsFinite(y + z + sin_phi + tan_lambda + q_over_pt + yy + ss + qq + zz + tt); }

  // This is the prediction step of the Kalman filter. It returns false if the track turns back before it gets there.
  LEVEE_HD bool MoveTo(float new_x, float bend, const Material& material, StateChange* change = nullptr) {
    const float dx = new_x - x;
    const float ds_dq = bend * dx;
    const float new_s = sin_phi + q_over_pt * ds_dq;
    if (!(Abs(new_s) < kMaxSine && Abs(sin_phi) < kMaxSine)) return false;
    const float cos2 = 1 - Square(new_s);
    const float slope = (sin_phi + new_s) / (Sqrt(1 - Square(sin_phi)) + Sqrt(cos2));
    const float stretch2 = 1 + Square(slope);
    const float chord = dx * Sqrt(stretch2);
    // The arc over a chord c of a circle with curvature k is c * (1 + (c k)^2 / 24) to second order.
    const float path = chord * (1 + Square(chord * bend * q_over_pt) * (1.0F / 24));
    x = new_x;
    y += slope * dx;
    z += tan_lambda * path;
    sin_phi = new_s;

    // The covariance C becomes F C F^T, where F has these derivatives.
    const float dy_ds = chord * stretch2;
    const float dy_dq = 0.5F * dy_ds * ds_dq;
    const float with_y = yy + dy_ds * ys + dy_dq * yq;
    const float with_s = ys + dy_ds * ss + dy_dq * sq;
    const float with_q = yq + dy_ds * sq + dy_dq * qq;
    yy = with_y + dy_ds * with_s + dy_dq * with_q;
    ys = with_s + ds_dq * with_q;
    yq = with_q;
    ss += ds_dq * (2 * sq + ds_dq * qq);
    sq += ds_dq * qq;
    zz += path * (2 * zt + path * tt);
    zt += path * tt;
    if (change != nullptr) {
      const float sideways = dy_ds * change->sin_phi + dy_dq * change->q_over_pt;
      change->y += sideways;
      // The path grows by sin(phi) for each cm that its end moves along y.
      change->z += path * change->tan_lambda + tan_lambda * new_s * sideways;
      change->sin_phi += ds_dq * change->q_over_pt;
    }

    // Multiple scattering and energy loss add the process noise.
    const float angle2 = material.scattering * Abs(path);
    const float secant2 = 1 + Square(tan_lambda);
    ss += angle2 * cos2 * secant2;
    tt += angle2 * Square(secant2);
    // The mass is unknown, so the loss is uncertain by more than itself, and in the same sense all along the track.
    // The length over which it is taken to be so was tuned on simulated frames.
    constexpr float kLossCoherenceCm = 100;
    qq += Square(q_over_pt) * (angle2 * Square(tan_lambda) + Square(material.loss) * kLossCoherenceCm * Abs(path));
    q_over_pt += q_over_pt * material.loss * path;
    return true;
  }

  // Expresses the state in a turned frame, at the same point in space. It returns false if the track does not point
  // outwards there.
  LEVEE_HD bool Rotate(const Rotation& rotation, float bend, StateChange* change = nullptr) {
    if (!(Abs(sin_phi) < kMaxSine)) return false;
    const float cos = Sqrt(1 - Square(sin_phi));
    const Position heading = rotation({cos, sin_phi, 0});
    if (!(heading.x > 0 && Abs(heading.y) < kMaxSine)) return false;
    const Position at = rotation({x, y, z});
    x = at.x;
    y = at.y;
    sin_phi = heading.y;
    // A shift along the old y leaves the plane of the new x, and the way back to that plane bends the track.
    const float dy_dy = cos / heading.x;
    const float ds_ds = heading.x / cos;
    const float ds_dy = -rotation.sin * bend * q_over_pt;
    ss = ds_ds * (ds_ds * ss + 2 * ds_dy * ys) + Square(ds_dy) * yy;
    sq = ds_ds * sq + ds_dy * yq;
    ys = dy_dy * (ds_ds * ys + ds_dy * yy);
    yq *= dy_dy;
    yy *= Square(dy_dy);
    if (change != nullptr) {
      change->z -= tan_lambda * rotation.sin * change->y / heading.x;
      change->sin_phi = ds_ds * change->sin_phi + ds_dy * change->y;
      change->y *= dy_dy;
    }
    return true;
  }

  // Call this before Update. It gives `change` the effect of a measurement that is moved by this much.
  LEVEE_HD void UpdateChange(const Estimate& measured, const Position& moved, StateChange& change) const {
    // A point that moves along x meets the track at another y and z.
    const float path = moved.x * secant();
    const float pull_y = (moved.y - sin_phi * path - change.y) / (yy + measured.var_y);
    const float pull_z = (moved.z - tan_lambda * path - change.z) / (zz + measured.var_z);
    change.y += yy * pull_y;
    change.sin_phi += ys * pull_y;
    change.q_over_pt += yq * pull_y;
    change.z += zz * pull_z;
    change.tan_lambda += zt * pull_z;
  }

  // This is the filter step of the Kalman filter, for y and then for z.
  LEVEE_HD void Update(const Estimate& measured) {
    const float weight_y = 1 / (yy + measured.var_y);
    const float gain_s = ys * weight_y, gain_q = yq * weight_y, keep_y = measured.var_y * weight_y;
    const float dy = measured.y - y;
    y += yy * weight_y * dy;
    sin_phi += gain_s * dy;
    q_over_pt += gain_q * dy;
    ss -= gain_s * ys;
    sq -= gain_s * yq;
    qq -= gain_q * yq;
    yy *= keep_y, ys *= keep_y, yq *= keep_y;

    const float weight_z = 1 / (zz + measured.var_z);
    const float gain_t = zt * weight_z, keep_z = measured.var_z * weight_z;
    const float dz = measured.z - z;
    z += zz * weight_z * dz;
    tan_lambda += gain_t * dz;
    tt -= gain_t * zt;
    zz *= keep_z, zt *= keep_z;
  }
};

}  // namespace levee::tpc
