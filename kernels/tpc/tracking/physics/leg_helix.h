// Tests whether two legs lie on one helix. A helix does not depend on the direction in which it is run through, so one
// test serves a leg that turns back in the gas, one that comes back in through the inner wall, and one after a leg that
// was not found. The errors were estimated for pions, and then checked on simulated frames.
#pragma once

#include <array>

#include "kernels/tpc/tracking/model/point_grid.h"

namespace levee::tpc {

// A LegHelix goes through three points of a leg. Its angles are taken about its centre, anticlockwise.
struct LegHelix {
  // Returns the angle from one point to another, as seen from `centre`.
  LEVEE_HD static float AngleBetween(const Position& centre, const Position& from, const Position& to) {
    const Position turned = Rotation{from.x - centre.x, from.y - centre.y}({to.x - centre.x, to.y - centre.y, 0});
    return Atan2(turned.y, turned.x);
  }

  // Points on a straight line give values that are not finite.
  LEVEE_HD static LegHelix Through(const std::array<Position, 3>& points) {
    const Position& middle = points[1];
    const float ax = points[0].x - middle.x, ay = points[0].y - middle.y, a2 = Square(ax) + Square(ay);
    const float bx = points[2].x - middle.x, by = points[2].y - middle.y, b2 = Square(bx) + Square(by);
    const float scale = 0.5F / (ax * by - ay * bx);
    const float to_x = (by * a2 - ay * b2) * scale, to_y = (ax * b2 - bx * a2) * scale;
    LegHelix helix{{middle.x + to_x, middle.y + to_y, 0}, middle, Sqrt(Square(to_x) + Square(to_y))};
    const float first = AngleBetween(helix.centre, middle, points[0]),
                last = AngleBetween(helix.centre, middle, points[2]);
    helix.behind = -Min(first, last);
    helix.ahead = Max(first, last);
    helix.slope = (points[2].z - points[0].z) / (helix.radius * (last - first));
    return helix;
  }

  LEVEE_HD float length() const { return radius * (behind + ahead); }

  Position centre, middle;
  float radius;
  float slope;          // This is dz for each cm of arc, anticlockwise.
  float behind, ahead;  // The leg reaches over these angles on either side of its middle.
};

// A LegPair compares the centres, radii, slopes and z of two helices: five numbers.
class LegPair {
 public:
  // `point_sigma` is the error of the points that the helices go through, in cm.
  LEVEE_HD LegPair(const PointGrid& grid, const LegHelix& a, const LegHelix& b, float point_sigma)
      : a_(a), b_(b), point_variance_(Square(point_sigma)), radius_(0.5F * (a.radius + b.radius)) {
    const float slope = 0.5F * (a.slope + b.slope);
    secant2_ = 1 + Square(slope);
    material_ = Material::For(grid.settings, 1 / (radius_ * grid.bend()), slope);
  }

  // Returns -2 ln of the likelihood that the legs are of one particle, but for a constant. It is kNoMatch for legs that
  // cannot be.
  LEVEE_HD float Cost() const {
    const Position centre{0.5F * (a_.centre.x + b_.centre.x), 0.5F * (a_.centre.y + b_.centre.y), 0};
    const float angle = LegHelix::AngleBetween(centre, a_.middle, b_.middle);
    float best = kNoMatch;
    for (int turns = -1; turns <= 1; ++turns)
      best = Min(best, CostOver(angle + kTwoPi * static_cast<float>(turns), angle));
    return best;
  }

  static constexpr float kNoMatch = 1e9F;

 private:
  // Returns the variance of a leg's radius: from the sagitta of its points, from scattering, and from the energy that
  // the particle loses on the way to the other leg.
  LEVEE_HD float RadiusVariance(const LegHelix& leg, float path) const {
    const float length = leg.length();
    // Three points give the curvature a variance of 96 sigma^2 / L^4, and scattering adds 4/3 theta^2 / L^2.
    const float of_curvature =
        96 * point_variance_ / Square(Square(length)) + 4.0F / 3 * material_.scattering * secant2_ / length;
    return Square(Square(leg.radius)) * of_curvature + Square(material_.loss * path * leg.radius);
  }

  // Returns the variance of a leg's direction or slope, from the errors of its points.
  LEVEE_HD float AngleVariance(const LegHelix& leg) const { return 2 * point_variance_ / Square(leg.length()); }

  // The particle turned by `angle` from the middle of one leg to that of the other. Whole turns aside, that is `seen`.
  LEVEE_HD float CostOver(float angle, float seen) const {
    constexpr float kMaxOverlapRad = 0.1F;
    constexpr float kMaxChi2 = 30;
    const float gap = Abs(angle) - (angle > 0 ? a_.ahead + b_.behind : a_.behind + b_.ahead);
    if (!(gap > -kMaxOverlapRad)) return kNoMatch;
    const float path = Abs(angle) * radius_, scattering = material_.scattering * secant2_ * path;

    // A wrong radius moves the centre along the line from the leg's middle. So the difference of the two circles, as a
    // vector of centre and radius, has a large error along one direction for each leg, and a small one in all.
    const auto direction = [](const LegHelix& leg) {
      return Position{(leg.centre.x - leg.middle.x) / leg.radius, (leg.centre.y - leg.middle.y) / leg.radius, 1};
    };
    const auto dot = [](const Position& u, const Position& v) { return u.x * v.x + u.y * v.y + u.z * v.z; };
    const Position along_a = direction(a_), along_b = direction(b_);
    const Position apart{b_.centre.x - a_.centre.x, b_.centre.y - a_.centre.y, b_.radius - a_.radius};
    const float small = Square(radius_) * 0.5F * (scattering + AngleVariance(a_) + AngleVariance(b_)) + point_variance_;
    const float large_a = RadiusVariance(a_, path), large_b = RadiusVariance(b_, path);
    // The chi2 is minimised over the errors of the two radii, which is a system of two linear equations.
    const float aa = 2 + small / large_a, bb = 2 + small / large_b, ab = dot(along_a, along_b);
    const float on_a = dot(along_a, apart), on_b = dot(along_b, apart), determinant = aa * bb - Square(ab);
    const float fix_a = (bb * on_a - ab * on_b) / determinant, fix_b = (aa * on_b - ab * on_a) / determinant;
    const float circle_chi2 = (dot(apart, apart) - fix_a * on_a - fix_b * on_b) / small;

    // The circle that both legs share gives the arc between their middles.
    const Position centre{0.5F * (a_.centre.x + fix_a * along_a.x + b_.centre.x - fix_b * along_b.x),
                          0.5F * (a_.centre.y + fix_a * along_a.y + b_.centre.y - fix_b * along_b.y), 0};
    float refined = LegHelix::AngleBetween(centre, a_.middle, b_.middle) - seen;
    if (Abs(refined) > kTwoPi / 2) refined -= refined > 0 ? kTwoPi : -kTwoPi;
    const float arc = (angle + refined) * (radius_ + 0.5F * (fix_a - fix_b));
    const float slope_errors = AngleVariance(a_) + AngleVariance(b_);
    // A wrong radius changes a leg's length, and so its slope, by about a tenth of its own share.
    constexpr float kSlopeShare2 = 0.01F;
    const float slope_variance =
        slope_errors + scattering * secant2_ + Square(a_.slope) * (large_a + large_b) / Square(radius_) * kSlopeShare2;
    const float rise = 0.5F * (a_.slope + b_.slope) * arc;
    const float z_variance = Square(path) * (slope_errors / 4 + scattering * secant2_ / 12) +
                             Square(rise) * (small + 0.25F * Min(large_a, large_b)) / Square(radius_) +
                             2 * point_variance_;
    const float chi2 = circle_chi2 + Square(b_.slope - a_.slope) / slope_variance +
                       Square(b_.middle.z - a_.middle.z - rise) / z_variance;
    if (!(chi2 < kMaxChi2)) return kNoMatch;
    return chi2 + kLn2 * Log2(small * large_a * large_b * determinant * slope_variance * z_variance);
  }

  const LegHelix &a_, &b_;
  float point_variance_;
  float radius_;
  float secant2_ = 1;
  Material material_;
};

}  // namespace levee::tpc
