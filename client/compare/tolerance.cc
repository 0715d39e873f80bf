#include "client/compare/tolerance.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/invalid_input.h"

namespace levee::client {
namespace {

struct Linear {
  double absolute = 0;
  double relative = 0;

  double operator()(double expected, const RowLookup& /*row*/) const {
    return absolute + relative * std::abs(expected);
  }
};

// A quantity that is another times a factor has the other's tolerance times that factor.
Tolerance EnergyTolerance(Linear amplitude, double share) {
  const auto allowed = [amplitude](double energy, const RowLookup& row) {
    constexpr double kBarrelGevPerCount = 0.035;  // This factor serves for a row that does not tell its own.
    const double counts = row("amplitude").value_or(0);
    const double factor = counts != 0 ? std::abs(energy / counts) : kBarrelGevPerCount;
    return amplitude.absolute * factor + amplitude.relative * std::abs(energy);
  };
  return {{"energy"}, allowed, share};
}

Tolerance TimeTolerance(Linear jitter, double share) {
  const auto allowed = [jitter](double time, const RowLookup& row) {
    constexpr double kNanosecondsPerSample = 25;
    return kNanosecondsPerSample * jitter(row("jitter").value_or(time / kNanosecondsPerSample), row);
  };
  return {{"time"}, allowed, share};
}

std::vector<Tolerance> EcalTolerances(Linear amplitude, Linear chi2, Linear jitter, double share) {
  return {{{"amplitude"}, amplitude, share},
          {{"chi2"}, chi2, share},
          {{"jitter", "jitter_error"}, jitter, share},
          EnergyTolerance(amplitude, share),
          TimeTolerance(jitter, share),
          {{"pedestal"}, Linear{0, 1e-5}}};  // The pedestal is a copy of a constant, which reference files round.
}

std::vector<std::string> PileupColumns() {
  return {"a_m5", "a_m4", "a_m3", "a_m2", "a_m1", "a_p1", "a_p2", "a_p3", "a_p4"};
}

}  // namespace

Tolerance ParseTolerance(std::string_view text) {
  const InvalidInput wrong(
      fmt::format("'{}' is no tolerance: write COLUMN=ABSOLUTE[,RELATIVE[,SHARE]], as in "
                  "energy=0.01,1e-3,0.999",
                  text));
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) throw InvalidInput(wrong);
  Linear linear;
  double share = 1;
  const char* at = text.data() + equals;
  const char* const end = text.data() + text.size();
  for (double* number : {&linear.absolute, &linear.relative, &share}) {
    const auto [next, error] = std::from_chars(at + 1, end, *number);
    if (error != std::errc() || !(*number >= 0) || share > 1) break;
    if (next == end) return {{std::string(text.substr(0, equals))}, linear, share};
    if (*next != ',') break;
    at = next;
  }
  throw InvalidInput(wrong);
}

std::vector<Tolerance> NamedTolerances(std::string_view name) {
  if (name == "ecal-double") {
    std::vector<Tolerance> tolerances = EcalTolerances({1e-4, 1e-5}, {1e-4, 1e-4}, {1e-4, 1e-4}, 1);
    tolerances.push_back({PileupColumns(), Linear{1e-3, 1e-4}});
    return tolerances;
  }
  if (name == "ecal-float") {
    std::vector<Tolerance> tolerances = EcalTolerances({0.05, 1e-3}, {0.05, 1e-3}, {1e-3, 1e-3}, 0.999);
    const auto pileup = [](double expected, const RowLookup& row) {
      return 0.25 + 1e-3 * std::max(expected, row("amplitude").value_or(0));
    };
    tolerances.push_back({PileupColumns(), pileup, 0.99});
    return tolerances;
  }
  if (name == "ecal-clusters") {
    const auto most = [](std::vector<std::string> columns, Linear allowed) {
      return Tolerance{std::move(columns), allowed, 0.99, /*rounds_up=*/true};
    };
    return {most({"energy"}, {0, 2e-4}), most({"x", "y", "z"}, {0.005}),           most({"eta", "phi"}, {1e-4}),
            most({"time"}, {0.01}),      most({"eta_width", "phi_width"}, {2e-5}), most({"fraction"}, {1e-3}),
            most({"n_hits"}, {})};
  }
  throw InvalidInput(
      fmt::format("there are no tolerances '{}'; there are: ecal-float, ecal-double, ecal-clusters", name));
}

}  // namespace levee::client
