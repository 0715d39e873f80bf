#include "kernels/ecal/conditions/cluster_files.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numbers>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include "common/text/csv.h"
#include "kernels/ecal/conditions/geometry.h"

namespace levee::ecal {
namespace {

constexpr double kDegree = std::numbers::pi / 180;
constexpr int kSupermoduleColumns = 20;  // A supermodule spans this many values of iphi, and as many degrees.

int AbsIeta(uint32_t cell) { return static_cast<int>(cell / kRingCrystals % kBarrelRings) + 1; }

Point PointOf(double x, double y, double z) {
  return {static_cast<float>(x), static_cast<float>(y), static_cast<float>(z)};
}

// The numbers in NominalBarrelFront and NominalEndcapFront are fitted to CMS's positions of 2011, in cm and degrees.
Point NominalBarrelFront(uint32_t cell) {
  const int ring = AbsIeta(cell);
  const auto column = static_cast<int>(cell % kRingCrystals);
  const int in_supermodule = column % kSupermoduleColumns;
  const double rho = 129.1 + 0.0135 * ring;
  const double eta = ring <= 5 ? 0.01854 * ring - 0.0063 : ring <= 25 ? 0.01737 * ring : 0.01735 * ring + 0.0030;
  const double phi = (column - in_supermodule + 0.9893 * (in_supermodule - 9.5) - 0.125) * kDegree;
  return PointOf(rho * std::cos(phi), rho * std::sin(phi), rho * std::sinh(cell < kBarrelCrystals / 2 ? -eta : eta));
}

Point NominalEndcapFront(const EndcapPosition& position) {
  const double u = position.ix - 50.5;
  const double v = position.iy - 50.5;
  return PointOf(3.008 * u - std::copysign(0.42, u), 3.000 * v - std::copysign(0.44, v),
                 position.iz * (319.17 + 0.0486 * std::hypot(u, v)));
}

// Crystals point a little past the collision point, so that no particle runs along a gap. These numbers give their
// axes in CMS's simulation geometry of 2021 within half a degree.
Point NominalAxis(uint32_t cell, const Point& front) {
  constexpr double kEndcapFocus = 135;  // The endcaps' axes meet this many cm beyond the origin.
  const double side = std::copysign(1.0, front.z);
  const double x = front.x, y = front.y, z = front.z;
  if (!IsBarrelCell(cell)) {
    const double length = std::hypot(x, y, z + kEndcapFocus * side);
    return PointOf(x / length, y / length, (z + kEndcapFocus * side) / length);
  }
  const double theta = std::atan2(std::hypot(x, y), std::abs(z)) + std::min(0.59 * AbsIeta(cell) - 0.15, 3.0) * kDegree;
  const double psi = std::atan2(y, x) + 2.93 * side * kDegree;
  return PointOf(std::sin(theta) * std::cos(psi), std::sin(theta) * std::sin(psi), side * std::cos(theta));
}

// The depths are those of CMS's particle flow. Behind the preshower, a shower has begun before it reaches the crystal.
float DepthStart(uint32_t cell, double eta) {
  if (std::abs(eta) > 1.653 && std::abs(eta) < 2.6) return 1.2F;
  return IsBarrelCell(cell) ? 7.4F : 3.1F;
}

void PlaceCrystal(uint32_t cell, const Point& front, const Point& axis, ClusterConditions& conditions) {
  const double x = front.x, y = front.y, z = front.z;
  const double eta = std::asinh(z / std::hypot(x, y));
  conditions.fronts[cell] = {front, static_cast<float>(std::hypot(x, y, z))};
  conditions.axes[cell] = {axis, DepthStart(cell, eta)};
  conditions.angles[cell] = {static_cast<float>(eta), static_cast<float>(std::atan2(y, x))};
}

// The spike cleaning is more lenient where a shower can lose energy: between the barrel's modules, and at an edge.
bool IsAtBorder(uint32_t cell, const ClusterConditions& conditions) {
  if (IsBarrelCell(cell)) {
    constexpr std::array kBorderRings{1, 25, 45, 65, 85};
    return std::ranges::count(kBorderRings, AbsIeta(cell)) > 0 || (cell + 1) % kSupermoduleColumns < 2;
  }
  bool at_edge = false;
  ForEachNeighbour(
      cell, [&](uint32_t other) { at_edge |= conditions.places[other] == ClusterConditions::Place::kNoCrystal; });
  return at_edge;
}

std::unique_ptr<const ClusterConditions> MakeNominalConditions() {
  auto conditions = std::make_unique<ClusterConditions>();
  for (const uint32_t detid : AllDetIds()) {
    const uint32_t cell = CellOf(detid);
    const Point front = NominalFront(detid);
    PlaceCrystal(cell, front, NominalAxis(cell, front), *conditions);
    conditions->thresholds[cell] = {GatherEnergy(IsBarrelCell(cell)), 0};
    conditions->places[cell] = ClusterConditions::Place::kInside;
  }
  for (const uint32_t detid : AllDetIds()) {
    if (IsAtBorder(CellOf(detid), *conditions)) conditions->places[CellOf(detid)] = ClusterConditions::Place::kAtBorder;
  }
  return conditions;
}

// Calls visit(row, cell) for a table that has a row for each crystal. The first of `columns` is the DetId.
void ReadEveryCrystal(std::string_view file, std::string_view text, std::vector<CsvColumn> columns,
                      const std::function<void(const CsvRow&, uint32_t cell)>& visit) {
  std::vector<uint64_t> line_of(kCrystals);
  const uint64_t lines = ReadCsv(file, text, std::move(columns), [&](const CsvRow& row) {
    const auto detid = static_cast<uint32_t>(row.Integer(0, 0, UINT32_MAX));
    const std::optional<uint32_t> index = CrystalIndex(detid);
    if (!index) row.Reject(0, "is not the DetId of an ECAL crystal");
    if (const uint64_t earlier = std::exchange(line_of[*index], row.line()); earlier != 0)
      row.Fail(0, fmt::format("crystal {} is repeated; it is also in line {}", CrystalName(*index), earlier));
    visit(row, CellOf(detid));
  });
  if (const auto first = std::ranges::find(line_of, 0); first != line_of.end()) {
    FailAt(file, lines, "detid",
           fmt::format("the file ends, and crystal {} is missing ({} of {} have no row)",
                       CrystalName(first - line_of.begin()), std::ranges::count(line_of, 0), kCrystals));
  }
}

Point ReadPoint(const CsvRow& row, size_t first_column) {
  constexpr float kLargest = 1e9;
  return {row.Float(first_column, -kLargest, kLargest), row.Float(first_column + 1, -kLargest, kLargest),
          row.Float(first_column + 2, -kLargest, kLargest)};
}

void ReadGeometry(std::string_view text, ClusterConditions& conditions) {
  enum { kDetId, kX, kY, kZ, kAxisX, kAxisY, kAxisZ };
  constexpr float kAxisTolerance = 0.001F;
  const auto read = [&](const CsvRow& row, uint32_t cell) {
    const Point front = ReadPoint(row, kX);
    if (const std::string fault = FaultOfFront(DetIdOf(cell), front); !fault.empty()) row.Fail(kX, fault);
    if (!row.Has(kAxisX) && !row.Has(kAxisY) && !row.Has(kAxisZ))
      return PlaceCrystal(cell, front, NominalAxis(cell, front), conditions);
    for (const size_t column : {kAxisX, kAxisY, kAxisZ}) {
      if (!row.Has(column)) row.Fail(column, "the header lacks it; give all three columns of the axis, or none");
    }
    const Point axis = ReadPoint(row, kAxisX);
    if (const float length = Sqrt(axis.Length2()); Abs(length - 1) > kAxisTolerance)
      row.Fail(kAxisX, fmt::format("the axis has length {:.4g}, and must have 1 within {}", length, kAxisTolerance));
    if (axis.x * front.x + axis.y * front.y + axis.z * front.z <= 0)
      row.Fail(kAxisX, "the axis points towards the origin, and must point from the front face to the rear");
    PlaceCrystal(cell, front, axis, conditions);
  };
  ReadEveryCrystal(kGeometryFile, text,
                   {{"detid"}, {"x"}, {"y"}, {"z"}, {"axis_x", false}, {"axis_y", false}, {"axis_z", false}}, read);
  conditions.has_geometry_file = true;
}

void ReadThresholds(std::string_view text, ClusterConditions& conditions) {
  enum { kDetId, kHit, kSeed };
  ReadEveryCrystal(kThresholdsFile, text, {{"detid"}, {"threshold"}, {"seed_threshold", false}},
                   [&](const CsvRow& row, uint32_t cell) {
                     conditions.thresholds[cell] = {row.Float(kHit, 0, kMaxThreshold),
                                                    row.Has(kSeed) ? row.Float(kSeed, 0, kMaxThreshold) : 0};
                   });
}

}  // namespace

Point NominalFront(uint32_t detid) {
  return IsBarrelDetId(detid) ? NominalBarrelFront(CellOf(detid)) : NominalEndcapFront(EndcapPosition(detid));
}

std::string FaultOfFront(uint32_t detid, const Point& front) {
  constexpr float kMaxShift = 20;  // This is in cm.
  const Point nominal = NominalFront(detid);
  const float shift = Sqrt((front - nominal).Length2());
  if (shift <= kMaxShift) return {};
  return fmt::format(
      "the position is {:.4g} cm from the nominal ({:.1f}, {:.1f}, {:.1f}), and {} cm are allowed; give the centre of "
      "the crystal's front face, with lengths in cm",
      shift, nominal.x, nominal.y, nominal.z, kMaxShift);
}

void CompileClusterConditions(const ConditionsFiles& files, ClusterConditions& conditions) {
  static const std::unique_ptr<const ClusterConditions> kNominal = MakeNominalConditions();
  conditions = *kNominal;
  if (const auto file = files.find(kGeometryFile); file != files.end()) ReadGeometry(file->second, conditions);
  if (const auto file = files.find(kThresholdsFile); file != files.end()) ReadThresholds(file->second, conditions);
}

}  // namespace levee::ecal
