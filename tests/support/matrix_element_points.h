// Phase-space points, and their matrix elements on one back end.
#pragma once

#include <string>
#include <vector>

#include "kernels/matrix_element/model/param_card.h"
#include "tests/support/runner.h"

namespace levee::testing {

// alpha_s, and then E, px, py and pz of each particle.
using PhasePoint = std::vector<double>;

std::vector<PhasePoint> RandomPoints(const std::string& process, size_t count, double energy = 1500);

// The event of a point that names its own process.
PhasePoint WithIds(const PhasePoint& point, const std::vector<int>& ids);

std::vector<Bytes> EventsOf(const std::vector<PhasePoint>& points);

// The built-in card with one piece of its text replaced.
std::string CardWith(const std::string& text, const std::string& replacement);

class MatrixElements {
 public:
  explicit MatrixElements(Device& device, std::string_view card = matrix_element::BuiltInCard());

  // With an empty `process`, the points have ids.
  std::vector<EventResult> Run(const std::string& process, const std::vector<PhasePoint>& points, Options options = {},
                               std::optional<uint8_t> poison = {});
  // NaN for a point that failed.
  std::vector<double> Values(const std::string& process, const std::vector<PhasePoint>& points, Options options = {});
  double Value(const std::string& process, const PhasePoint& point) { return Values(process, {point}).at(0); }

 private:
  Runner runner_;
};

}  // namespace levee::testing
