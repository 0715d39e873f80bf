#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include "common/text/csv.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/tables.h"

namespace levee::ecal {
namespace {

enum Column : uint8_t { kSubdet, kName, kIndex, kValue };
enum QuantityId : uint8_t { kAdcToGev, kTimeOffset, kPulse, kCovariance, kG12, kG6, kG1, kBiasAt, kBiasShift, kCount };

constexpr std::array<std::string_view, 2> kSubdetNames{"EB", "EE"};

// CMS's own covariances have their far corners cut to 0, which leaves eigenvalues a little below 0.
constexpr double kCovarianceSlack = 0.05;  // An eigenvalue may be negative by this share of the trace.
// Below this, a fit in floats cannot tell a correlation matrix from a singular one.
constexpr double kMinCorrelationEigenvalue = 1e-4;

// A quantity is a number or a list of numbers of one subdetector. A file gives all of it, or none.
struct Quantity {
  std::string_view name;
  std::span<float> values;
  float least;
  float most;
  uint32_t calibration;  // The Calibration bit is 0 where real data does not depend on the quantity.
  // Messages name the line of each value, which is 0 where the file has none.
  std::vector<uint64_t> lines = std::vector<uint64_t>(values.size());

  size_t given() const {
    return lines.rend() - std::find_if(lines.rbegin(), lines.rend(), [](uint64_t line) { return line != 0; });
  }
  [[noreturn]] void Fail(size_t index, std::string_view column, const std::string& problem) const {
    FailAt(kGlobalFile, lines[index], column, std::string(name) + " " + problem);
  }
};

using Quantities = std::array<Quantity, kCount>;

Quantities QuantitiesOf(Subdetector& subdetector) {
  SubdetectorConstants& constants = subdetector.constants;
  return {{{"adc_to_gev", {&constants.adc_to_gev, 1}, 1e-6F, 1000, Calibration::kAdcToGev},
           {"time_offset_ns", {&constants.time_offset_ns, 1}, -1000, 1000, Calibration::kTimeOffset},
           // Real data may use the built-in pulse, and its answers say so.
           {"pulse_template", subdetector.crystal.pulse, -kMaxPulse, kMaxPulse, 0},
           {"pulse_covariance", subdetector.pulse_covariance, -1, 1, Calibration::kPulseCovariance},
           {"correlation_g12", constants.noise_correlation[0], -1, 1, Calibration::kCorrelationG12},
           {"correlation_g6", constants.noise_correlation[1], -1, 1, Calibration::kCorrelationG6},
           {"correlation_g1", constants.noise_correlation[2], -1, 1, Calibration::kCorrelationG1},
           {"time_bias_amplitude", constants.time_bias_amplitude, -1e6F, 1e6F, Calibration::kTimeBias},
           {"time_bias_shift_ns", constants.time_bias_shift_ns, -1000, 1000, Calibration::kTimeBias}}};
}

// Returns the first row at which `element(row, column)`, plus `shift` on the diagonal, stops being positive definite,
// or `size`.
template <class Element>
int PositiveRows(int size, double shift, Element element) {
  std::array<std::array<double, kTemplateSamples>, kTemplateSamples> factor{};
  for (int row = 0; row < size; ++row) {
    for (int column = 0; column <= row; ++column) {
      double rest = static_cast<double>(element(row, column)) + (row == column ? shift : 0);
      for (int k = 0; k < column; ++k) rest -= factor[row][k] * factor[column][k];
      if (row == column && rest <= 0) return row;
      factor[row][column] = row == column ? std::sqrt(rest) : rest / factor[column][column];
    }
  }
  return size;
}

void CheckCorrelation(const Quantity& rho) {
  if (rho.values[0] != 1) rho.Fail(0, "value", "must be 1 at index 0");
  const int rows = PositiveRows(kSamples, -kMinCorrelationEigenvalue,
                                [&rho](int row, int column) { return rho.values[row - column]; });
  if (rows < kSamples) rho.Fail(rows, "value", "makes a matrix that is not positive definite, from this index on");
}

void CheckComplete(const Quantity& quantity, size_t needed) {
  const auto gap =
      static_cast<size_t>(std::find(quantity.lines.begin(), quantity.lines.end(), 0) - quantity.lines.begin());
  if (gap >= needed) return;
  quantity.Fail(quantity.given() - 1, "index",
                fmt::format("needs indices 0 to {}, and {} is missing", needed - 1, gap));
}

void FinishTimeBias(const Quantity& amplitude, const Quantity& shift, SubdetectorConstants& constants) {
  const size_t points = std::max(amplitude.given(), shift.given());
  if (points == 0) return;
  if (amplitude.given() == 0) shift.Fail(points - 1, "name", "needs time_bias_amplitude beside it");
  if (shift.given() == 0) amplitude.Fail(points - 1, "name", "needs time_bias_shift_ns beside it");
  for (const Quantity* list : {&amplitude, &shift}) {
    CheckComplete(*list, points);
    std::ranges::fill(list->values.subspan(points), 0.0F);
  }
  for (size_t point = 1; point < points; ++point) {
    if (amplitude.values[point] <= amplitude.values[point - 1])
      amplitude.Fail(point, "value", "must rise with the index");
  }
  constants.time_bias_points = static_cast<uint32_t>(points);
}

void Finish(const Quantities& quantities, Subdetector& subdetector) {
  SubdetectorConstants& constants = subdetector.constants;
  subdetector.pulse_is_given = quantities[kPulse].given() > 0;
  for (int id = 0; id < kBiasAt; ++id) {
    const Quantity& quantity = quantities[id];
    if (quantity.given() == 0) continue;
    CheckComplete(quantity, quantity.values.size());
    if (id == kPulse && quantity.values[kPulsePeak] < kMinPulsePeak) {
      quantity.Fail(kPulsePeak, "value", "has its peak here, which must be at least " + FloatText(kMinPulsePeak));
    }
    if (const auto fault = id == kCovariance ? FindFault(subdetector.pulse_covariance) : std::nullopt)
      quantity.Fail(fault->index, "value", fault->problem);
    if (id >= kG12) CheckCorrelation(quantity);
  }
  FinishTimeBias(quantities[kBiasAt], quantities[kBiasShift], constants);
  for (const Quantity& quantity : quantities) {
    if (quantity.given() > 0) constants.supplied |= quantity.calibration;
  }
}

Quantity& QuantityOf(const CsvRow& row, std::array<Quantities, 2>& all) {
  const bool barrel = EqualsIgnoringCase(row.Text(kSubdet), kSubdetNames[0]);
  if (!barrel && !EqualsIgnoringCase(row.Text(kSubdet), kSubdetNames[1])) row.Reject(kSubdet, "is neither EB nor EE");
  for (Quantity& quantity : all[barrel ? 0 : 1]) {
    if (EqualsIgnoringCase(row.Text(kName), quantity.name)) return quantity;
  }
  std::string known = "is not one of";
  for (const Quantity& quantity : all[0]) known.append(" ").append(quantity.name).append(",");
  known.pop_back();
  row.Reject(kName, known);
}

}  // namespace

std::optional<CovarianceFault> FindFault(const CovarianceMatrix& matrix) {
  const auto at = [](int row, int column) { return static_cast<size_t>(row) * kTemplateSamples + column; };
  const auto element = [&](int row, int column) { return matrix[at(row, column)]; };
  double trace = 0;
  for (int i = 0; i < kTemplateSamples; ++i) {
    if (element(i, i) < 0) return CovarianceFault{at(i, i), "is not positive: this is a variance below 0"};
    trace += static_cast<double>(element(i, i));
    for (int j = 0; j < i; ++j) {
      if (element(i, j) != element(j, i))
        return CovarianceFault{at(i, j), fmt::format("is not symmetric: see index {}", at(j, i))};
    }
  }
  // The small constant lets a matrix of zeros pass.
  const int rows = PositiveRows(kTemplateSamples, kCovarianceSlack * trace + 1e-30, element);
  if (rows == kTemplateSamples) return std::nullopt;
  return CovarianceFault{at(rows, rows), fmt::format("is not a positive matrix, from row {} on", rows)};
}

Subdetectors ReadGlobalTable(std::string_view text) {
  Subdetectors subdetectors = DefaultSubdetectors();
  std::array<Quantities, 2> all{QuantitiesOf(subdetectors[0]), QuantitiesOf(subdetectors[1])};
  ReadCsv(kGlobalFile, text, {{"subdet"}, {"name"}, {"index"}, {"value"}}, [&all](const CsvRow& row) {
    Quantity& quantity = QuantityOf(row, all);
    const auto index = static_cast<size_t>(row.Integer(kIndex, 0, std::ssize(quantity.values) - 1));
    if (quantity.lines[index] != 0) {
      row.Reject(kIndex, fmt::format("is repeated; it is also in line {}", quantity.lines[index]));
    }
    quantity.lines[index] = row.line();
    quantity.values[index] = row.Float(kValue, quantity.least, quantity.most);
  });
  for (size_t part = 0; part < all.size(); ++part) Finish(all[part], subdetectors[part]);
  return subdetectors;
}

std::string MissingCalibrations(Subdetector subdetector) {
  std::string names;
  for (const Quantity& quantity : QuantitiesOf(subdetector)) {
    if ((quantity.calibration & ~subdetector.constants.supplied) == 0) continue;
    names.append(names.empty() ? "" : ", ").append(quantity.name);
  }
  return names;
}

std::string WriteGlobalTable(Subdetectors subdetectors) {
  std::string text(kGlobalHeading);
  for (size_t part = 0; part < subdetectors.size(); ++part) {
    const Quantities quantities = QuantitiesOf(subdetectors[part]);
    for (int id = 0; id < kCount; ++id) {
      const Quantity& quantity = quantities[id];
      const size_t size = id < kBiasAt ? quantity.values.size() : subdetectors[part].constants.time_bias_points;
      for (size_t index = 0; index < size; ++index) {
        text.append(kSubdetNames[part]).append(",").append(quantity.name).append(",");
        text.append(std::to_string(index)).append(",").append(FloatText(quantity.values[index])).append("\n");
      }
    }
  }
  return text;
}

}  // namespace levee::ecal
