#include "client/simulate/tpc/detector.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include <fmt/core.h>
#include "kernels/tpc/conditions/correction_file.h"

namespace levee::tpc {
namespace {

// The radial shift has its nominal size at this radius. The shift in z is 0 at both walls of the field cage.
constexpr double kReferenceRadius = 85;
constexpr double kInnerWall = 83.5, kBetweenWalls = 171;

// This grid describes the default space charge to about 0.04 cm.
std::string TabulateCorrections(const SpaceCharge& model) {
  constexpr int kRowStep = 5, kYValues = 7, kDriftValues = 21;
  constexpr double kYStep = 0.06, kDriftStep = double{kDriftLength} / (kDriftValues - 1);
  static_assert((kRows - 2) % kRowStep == 0);
  std::string text = "sector,row,y_over_x,drift,dx,dy,dz\n";
  for (int sector = 0; sector < kSectors; ++sector) {
    const double side = SideOf(sector), cos = std::cos(SectorAngle(sector)), sin = std::sin(SectorAngle(sector));
    for (int row = 0; row < kRows; row += row + kRowStep < kRows ? kRowStep : 1) {
      for (int node = 0; node < kYValues * kDriftValues; ++node) {
        const int y_steps = node / kDriftValues - kYValues / 2;
        const double x = RowX(row), y = x * kYStep * y_steps, drift = kDriftStep * (node % kDriftValues);
        const Vector3 shift =
            model.CorrectionAt({x * cos - y * sin, x * sin + y * cos, side * (kDriftLength - drift)}, side);
        text += fmt::format("{},{},{:.2f},{},{:.4f},{:.4f},{:.4f}\n", sector, row, y / x, drift,
                            shift.x * cos + shift.y * sin, shift.y * cos - shift.x * sin, shift.z);
      }
    }
  }
  return text;
}

}  // namespace

Vector3 SpaceCharge::CorrectionAt(const Vector3& measured, double side) const {
  using std::numbers::pi;
  const double radius = std::sqrt(measured.x * measured.x + measured.y * measured.y);
  const double strength =
      size * (side > 0 ? 1 : side_c) * (1 + ripple * std::cos(waves * std::atan2(measured.y, measured.x) - phase));
  const double angle = pi * (kDriftLength - side * measured.z) / (2 * kDriftLength);
  const double sin = std::sin(angle), cos = std::cos(angle);
  const double dr_over_r = -strength * sin * sin * (std::exp((kReferenceRadius - radius) / reach) - outer) / radius;
  return {dr_over_r * (measured.x - omega_tau * measured.y), dr_over_r * (measured.y + omega_tau * measured.x),
          side * along_z * strength * 2 * sin * cos * std::sin(pi * (radius - kInnerWall) / kBetweenWalls)};
}

double SpaceCharge::LargestShift() const {
  const double profile = std::max(std::exp((kReferenceRadius - kInnerWall) / reach) - outer, outer);
  return std::abs(size) * std::max(1.0, side_c) * (1 + ripple) * profile * std::hypot(1, omega_tau);
}

Vector3 Detector::FieldAt(const Vector3& at) const {
  const double scale = 1 / (*field_length * *field_length);
  return {scale * at.x * at.z, scale * at.y * at.z, 1 + scale * ((at.x * at.x + at.y * at.y) / 2 - at.z * at.z)};
}

FieldShape Detector::field_shape() const {
  FieldShape shape;
  if (!field_length) return shape;
  const auto scale = static_cast<float>(1 / (*field_length * *field_length));
  const auto term = [&](std::string_view name) -> Position& {
    return shape.terms.at(std::ranges::find(kFieldTerms, name) - kFieldTerms.begin());
  };
  term("xz").x = term("yz").y = scale;
  term("xx").z = term("yy").z = scale / 2;
  term("zz").z = -scale;
  shape.uniform = false;
  return shape;
}

ConditionsFiles Detector::Conditions() const {
  ConditionsFiles files{{std::string(kGlobalFile), WriteGlobalTable(constants)},
                        {std::string(kFieldFile), WriteFieldShape(field_shape())}};
  if (space_charge) files.emplace(kCorrectionsFile, TabulateCorrections(*space_charge));
  return files;
}

Vector3 Arrivals::Of(const Vector3& point) {
  constexpr double kToleranceCm = 1e-3;
  constexpr int kMaxIterations = 200;
  if (!detector_.space_charge) return point;
  const SpaceCharge& model = *detector_.space_charge;
  const double side = point.z < 0 ? -1 : 1;
  // A full step would overshoot where the correction changes faster than the point.
  const double damping = 1 / (1 + model.LargestShift() / (2 * model.reach));
  Vector3 shift{shift_.x + change_.x, shift_.y + change_.y, shift_.z + change_.z};
  int iterations = 0;
  for (double miss = INFINITY; miss > kToleranceCm && iterations < kMaxIterations; ++iterations) {
    const Vector3 found = model.CorrectionAt({point.x - shift.x, point.y - shift.y, point.z - shift.z}, side);
    const Vector3 step{found.x - shift.x, found.y - shift.y, found.z - shift.z};
    shift = {shift.x + damping * step.x, shift.y + damping * step.y, shift.z + damping * step.z};
    miss = std::abs(step.x) + std::abs(step.y) + std::abs(step.z);
  }
  change_ = {shift.x - shift_.x, shift.y - shift_.y, shift.z - shift_.z};
  // After a jump, as at the start of a path, the change says nothing of the next one.
  constexpr double kJumpCm = 1;
  if (std::abs(change_.x) + std::abs(change_.y) > kJumpCm) change_ = {};
  shift_ = shift;
  return {point.x - shift.x, point.y - shift.y, std::copysign(point.z - shift.z, side)};
}

}  // namespace levee::tpc
