// The pipeline of docs/develop/adding-a-pipeline.md.
#include <numeric>

#include "kernels/registry.h"
#include "tests/support/backend_test.h"

namespace levee::testing {
namespace {

using Example = BackendTest;

// Samples that count up from `first`.
Bytes Ramp(uint16_t first, size_t count) {
  std::vector<uint16_t> samples(count);
  std::iota(samples.begin(), samples.end(), first);
  return BytesOf(samples);
}

std::vector<uint32_t> Channels(uint32_t first, size_t count) {
  std::vector<uint32_t> channels(count);
  std::iota(channels.begin(), channels.end(), first);
  return channels;
}

TEST_P(Example, KeepsTheFirstHitsOfEachEventAndSaysHowManyThereWere) {
  Runner runner(device(), FindPipeline("example"));
  const std::vector<Bytes> events{Ramp(0, 1100), Ramp(10, 3000), {}, Bytes(3, std::byte{0xFF})};
  const std::vector<EventResult> results = runner.Run(runner.NewTask(), events, 0xFF);

  EXPECT_EQ(results[0].status, EventStatus::kOk);
  EXPECT_EQ(results[0].Column<uint32_t>("hits.channel"), Channels(1000, 100));
  EXPECT_EQ(results[1].Column<uint32_t>("hits.channel"), Channels(990, 100));
  EXPECT_EQ(results[1].errors.at(0).value, 2010);
  EXPECT_TRUE(Overflowed(results[1].errors));
  EXPECT_EQ(results[2].Column<uint32_t>("hits.channel"), Channels(0, 0));
  EXPECT_EQ(results[3].Column<uint32_t>("hits.channel"), Channels(0, 1));
  EXPECT_EQ(results[3].errors.at(0).kind, FindError("half_sample")->kind);
}

LEVEE_ON_EVERY_BACKEND(Example);

}  // namespace
}  // namespace levee::testing
