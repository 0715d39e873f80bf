// Points and angles in CMS's coordinates: centimetres from the collision point, with z along the beam.
#pragma once

#include <array>
#include <numbers>

#include "kernels/device/math.h"

namespace levee::ecal {

inline constexpr float kPi = std::numbers::pi_v<float>;
inline constexpr float kLn2 = std::numbers::ln2_v<float>;

// The argument is positive.
LEVEE_HD float Ln(float value) { return kLn2 * Log2(value); }
LEVEE_HD float Log10(float value) { return kLn2 / std::numbers::ln10_v<float> * Log2(value); }

// Brings the difference of two values of phi into [-pi, pi).
LEVEE_HD float DeltaPhi(float phi, float origin) {
  const float difference = phi - origin;
  return difference >= kPi ? difference - 2 * kPi : difference < -kPi ? difference + 2 * kPi : difference;
}

struct Point {
  float x;
  float y;
  float z;

  LEVEE_HD Point operator+(const Point& other) const { return {x + other.x, y + other.y, z + other.z}; }
  LEVEE_HD Point operator-(const Point& other) const { return {x - other.x, y - other.y, z - other.z}; }
  LEVEE_HD Point operator*(float factor) const { return {x * factor, y * factor, z * factor}; }

  LEVEE_HD float Length2() const { return x * x + y * y + z * z; }
  // The distance from the beam has a floor, so that eta is finite wherever a user's geometry puts a cluster.
  LEVEE_HD float Rho() const { return Max(Sqrt(x * x + y * y), 1e-3F); }
  // An energy times this is its transverse energy.
  LEVEE_HD float SinTheta() const { return Rho() / Sqrt(Rho() * Rho() + z * z); }

  LEVEE_HD float Eta() const {
    const float size = Ln((Sqrt(Rho() * Rho() + z * z) + Abs(z)) / Rho());
    return z < 0 ? -size : size;
  }

  // The result is good to 3e-7, which Atan2 is not. The Taylor series is taken within pi / 8 of an axis or a diagonal.
  LEVEE_HD float Phi() const {
    constexpr float kTanOfEighth = std::numbers::sqrt2_v<float> - 1;
    const float ratio = Min(Abs(x), Abs(y)) / Max(Max(Abs(x), Abs(y)), 1e-3F);
    const float tangent = ratio > kTanOfEighth ? (ratio - 1) / (ratio + 1) : ratio;
    const std::array<float, 8> series{1, -1.0F / 3, 1.0F / 5, -1.0F / 7, 1.0F / 9, -1.0F / 11, 1.0F / 13, -1.0F / 15};
    float angle = tangent * Polynomial(series, tangent * tangent) + (ratio > kTanOfEighth ? kPi / 4 : 0);
    if (Abs(y) > Abs(x)) angle = kPi / 2 - angle;
    if (x < 0) angle = kPi - angle;
    return y < 0 ? -angle : angle;
  }
};

// Returns deta^2 + dphi^2 between the ends of a short step, from the derivatives at its middle.
LEVEE_HD float AngularStep2(const Point& middle, const Point& step) {
  const float rho = middle.Rho();
  const float dphi = (middle.x * step.y - middle.y * step.x) / (rho * rho);
  const float rise = step.z - middle.z * (middle.x * step.x + middle.y * step.y) / (rho * rho);
  return dphi * dphi + rise * rise / (rho * rho + middle.z * middle.z);
}

// A box with faces parallel to the axes bounds a few hits, so that a search can pass over them all at once.
struct Box {
  Point low;
  Point high;

  LEVEE_HD void Include(const Box& other) {
    low = {Min(low.x, other.low.x), Min(low.y, other.low.y), Min(low.z, other.low.z)};
    high = {Max(high.x, other.high.x), Max(high.y, other.high.y), Max(high.z, other.high.z)};
  }
  // The result is never more than the squared distance of a point inside, even after rounding.
  LEVEE_HD float Distance2(const Point& point) const {
    const Point below = low - point;
    const Point above = point - high;
    const auto gap = [](float one, float other) { return Max(Max(one, other), 0.0F); };
    return Point{gap(below.x, above.x), gap(below.y, above.y), gap(below.z, above.z)}.Length2();
  }
};

}  // namespace levee::ecal
