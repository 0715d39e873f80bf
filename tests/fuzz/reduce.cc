// The reduce pipeline. The first byte chooses the type and the back ends, the second how often the rest is repeated.
#include <array>
#include <limits>

#include "kernels/reduce/pipeline.h"
#include "tests/fuzz/compared_run.h"

namespace levee::fuzz {
namespace {

constexpr std::array<std::string_view, 6> kTypes{"int32", "int64", "uint32", "uint64", "float32", "float64"};
constexpr uint8_t kFirstEmulated = 240;

}  // namespace

void RunInput(std::string_view input) {
  static ComparedRun run(reduce::ThePipeline(), ConditionsFiles());
  if (input.size() < 2) return;
  const auto choice = static_cast<uint8_t>(input[0]);
  const std::string_view type = kTypes[choice % kTypes.size()];
  std::string array;
  for (int left = static_cast<uint8_t>(input[1]); left > 0; --left) array += input.substr(2);

  const auto result = run({{"dtype", std::string(type)}}, testing::BytesOf(array), choice >= kFirstEmulated);
  if (result.status == EventStatus::kFailed) return;
  const uint64_t elements = array.size() / (type.ends_with("32") ? 4 : 8);
  Require(result.Column<uint64_t>("sums.count").at(0) + result.n_errors == elements,
          "each value is counted or reported");
}

std::vector<std::string> Seeds() {
  const std::array<double, 4> values{1.5, -3e300, std::numeric_limits<double>::infinity(), 0};
  std::vector<std::string> seeds;
  for (size_t type = 0; type < kTypes.size(); ++type) {
    seeds.push_back(std::string{static_cast<char>(type), 100} + AsText(values));
    seeds.push_back(std::string{static_cast<char>(kFirstEmulated + type), 1} + AsText(values));
  }
  return seeds;
}

}  // namespace levee::fuzz
