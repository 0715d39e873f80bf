// The multifit with a pulse covariance for each crystal.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "kernels/ecal/conditions/crystal_table.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/pipeline.h"
#include "tests/support/backend_test.h"
#include "tests/support/ecal_events.h"

namespace levee::testing {
namespace {

class EcalCovariances : public BackendTest {};

TEST_P(EcalCovariances, ACrystalsOwnGivesTheBitsThatItWouldAsItsSubdetectors) {
  const std::vector<Bytes> events = SimulateEvents({.dccs = {20}}, 1);
  const auto fit = [&](const ConditionsFiles& files) {
    Runner runner(device(), ecal::ThePipeline(), ecal::ThePipeline().CompileConditions(files));
    return runner.Run(runner.NewTask({}, {"amplitudes"}), events).at(0);
  };
  const EventResult built_in = fit({});
  const std::vector<uint32_t> detids = built_in.Column<uint32_t>("amplitudes.detid");

  std::string global = "subdet,name,index,value\n";
  std::string own = "detid";
  std::string cells;
  const ecal::CovarianceMatrix other = ecal::DefaultSubdetectors()[1].pulse_covariance;
  for (size_t index = 0; const float value : other) {
    global += fmt::format("EB,pulse_covariance,{},{}\n", index, 64 * value);
    own += fmt::format(",cov{}", index++);
    cells += fmt::format(",{}", 64 * value);
  }
  for (size_t row = 0; row < detids.size(); row += 2) own += fmt::format("\n{}{}", detids[row], cells);
  const EventResult of_subdetector = fit({{"ecal_global.csv", global}});
  const EventResult mixed = fit({{std::string(ecal::kCovariancesFile), own}});

  for (const char* column : {"amplitudes.amplitude", "amplitudes.chi2"}) {
    std::vector<uint32_t> expected = built_in.Column<uint32_t>(column);
    const std::vector<uint32_t> changed = of_subdetector.Column<uint32_t>(column);
    for (size_t row = 0; row < expected.size(); row += 2) expected[row] = changed.at(row);
    EXPECT_NE(expected, built_in.Column<uint32_t>(column));
    EXPECT_NE(expected, changed);
    EXPECT_EQ(mixed.Column<uint32_t>(column), expected);
  }
}

LEVEE_ON_EVERY_BACKEND(EcalCovariances);

}  // namespace
}  // namespace levee::testing
