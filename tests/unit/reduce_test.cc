// The reduce pipeline, against sums made on the host.
#include <gmock/gmock.h>

#include <limits>

#include "client/simulate/random.h"
#include "common/invalid_input.h"
#include "kernels/reduce/errors.h"
#include "kernels/reduce/key_counter.h"
#include "kernels/reduce/pipeline.h"
#include "kernels/reduce/segments.h"
#include "tests/support/backend_test.h"

namespace levee::testing {
namespace {

using ::testing::ElementsAre;

// All ones are NaN, -1 or the largest value: whatever is read past an array's end shows.
constexpr uint8_t kPoison = 0xFF;

std::vector<EventResult> Reduce(Device& device, const std::string& dtype, const std::vector<Bytes>& arrays,
                                std::optional<uint8_t> poison = kPoison) {
  Runner runner(device, reduce::ThePipeline());
  return runner.Run(runner.NewTask({{"dtype", dtype}}), arrays, poison);
}

class Reductions : public BackendTest {
 protected:
  // Whole numbers, so that every order of summing gives the same.
  template <class T>
  void CheckLengths(const std::string& dtype) {
    using Wide = reduce::Wide<T>;
    std::vector<size_t> lengths{0, 1, 2, 200};
    for (const size_t edge : {32UL, 64UL, 128UL, 256UL, 512UL, 1024UL, 4096UL, reduce::kTileBytes / sizeof(T)}) {
      lengths.insert(lengths.end(), {edge - 1, edge, edge + 1});
    }
    Random random(2);
    std::vector<Bytes> arrays;
    std::vector<std::array<Wide, 3>> expected;
    for (const size_t length : lengths) {
      std::vector<T> values(length);
      for (T& value : values) value = static_cast<T>(5 + random.Below(100000));
      arrays.push_back(BytesOf(values));
      auto& [sum, min, max] = expected.emplace_back();
      for (const T value : values) sum += value;
      if (length > 0) min = std::ranges::min(values), max = std::ranges::max(values);
    }
    const std::vector<EventResult> results = Reduce(device(), dtype, arrays);
    for (size_t i = 0; i < lengths.size(); ++i) {
      const auto cell = [&](const char* column) { return results[i].Column<Wide>(column).at(0); };
      EXPECT_EQ(results[i].n_errors, 0) << lengths[i];
      EXPECT_EQ(results[i].Column<uint64_t>("sums.count").at(0), lengths[i]);
      EXPECT_EQ((std::array{cell("sums.sum"), cell("sums.min"), cell("sums.max")}), expected[i]) << lengths[i];
    }
    EXPECT_TRUE(Reduce(device(), dtype, arrays, std::nullopt) == results);
  }
};

TEST_P(Reductions, EveryLengthOfIntegers) {
  CheckLengths<int32_t>("int32");
  CheckLengths<uint32_t>("uint32");
  CheckLengths<int64_t>("int64");
  CheckLengths<uint64_t>("uint64");
}

TEST_P(Reductions, EveryLengthOfFloats) {
  CheckLengths<float>("float32");
  CheckLengths<double>("float64");
}

TEST_P(Reductions, FloatSumsHaveTheCpusBitsWhereverTheyLie) {
  Random random(3);
  std::vector<double> values(100003);
  for (double& value : values) value = random.Normal() * random.Exponential(1e6);
  const EventResult alone = Reduce(*OpenBackend("cpu"), "float64", {BytesOf(values)}).at(0);
  const auto results = Reduce(device(), "float64", {Bytes(24), BytesOf(values), Bytes(70000), BytesOf(values)});
  EXPECT_TRUE(results[1] == alone);
  EXPECT_TRUE(results[3] == alone);
}

TEST_P(Reductions, NonFiniteValuesAreNamedAndLeftOut) {
  std::vector<float> values(50000, 1);
  values[7] = std::numeric_limits<float>::quiet_NaN();
  values[40000] = -std::numeric_limits<float>::infinity();
  const std::vector<float> storm(100, std::numeric_limits<float>::infinity());
  const auto results = Reduce(device(), "float32", {BytesOf(values), BytesOf(storm)});
  EXPECT_EQ(results[0].status, EventStatus::kDegraded);
  ASSERT_EQ(results[0].errors.size(), 2);
  EXPECT_EQ(results[0].errors[0].kind, ReduceError::kNotFinite);
  EXPECT_EQ(results[0].errors[0].value, 7);
  EXPECT_EQ(results[0].errors[1].offset, 160000);
  EXPECT_THAT(results[0].Column<double>("sums.sum"), ElementsAre(49998));
  EXPECT_EQ(results[1].n_errors, 100);
  EXPECT_EQ(results[1].errors.size(), 16);
}

TEST_P(Reductions, TheFirstNonFiniteValuesAreKeptInOrderAcrossTilesAndAfterAnOverflow) {
  constexpr size_t kTile = reduce::kTileBytes / sizeof(double);
  std::vector<double> values(4 * kTile + 5, 1);
  std::vector<int64_t> places{0, 255, 256, kTile - 1};
  for (int64_t i = 0; i < 20; ++i) places.push_back(2 * kTile + 100 * i);
  places.push_back(4 * kTile + 4);
  for (const int64_t place : places) values[place] = std::numeric_limits<double>::quiet_NaN();
  std::vector<double> overflowing = values;
  overflowing[1] = overflowing[2] = 1e308;
  const auto results = Reduce(device(), "float64", {BytesOf(values), BytesOf(overflowing)});
  EXPECT_EQ(results[1].errors.at(0).kind, ReduceError::kSumOverflow);
  for (const size_t overflows : {0, 1}) {
    const EventResult& result = results[overflows];
    EXPECT_EQ(result.n_errors, places.size() + overflows);
    ASSERT_EQ(result.errors.size(), 16);
    for (size_t i = overflows; i < 16; ++i) EXPECT_EQ(result.errors[i].value, places[i - overflows]);
    EXPECT_EQ(result.dropped.value().by_kind[static_cast<size_t>(ReduceError::kNotFinite)], result.n_errors - 16);
  }
}

TEST_P(Reductions, OverflowFailsOnlyItsOwnArray) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  const auto results = Reduce(device(), "int64",
                              {BytesOf(std::vector<int64_t>{-5, kMost, 5, 1, 0}),
                               BytesOf(std::vector<int64_t>{kMost, kMost, -kMost}), Bytes(12)});
  EXPECT_EQ(results[0].status, EventStatus::kFailed);
  EXPECT_EQ(results[0].errors.at(0).kind, ReduceError::kSumOverflow);
  EXPECT_EQ(results[0].errors.at(0).value, 3);
  EXPECT_THAT(results[0].Column<int64_t>("sums.sum"), ElementsAre());
  EXPECT_THAT(results[1].Column<int64_t>("sums.sum"), ElementsAre(kMost));
  EXPECT_EQ(results[2].errors.at(0).kind, ReduceError::kPartialElement);

  const auto floats = Reduce(device(), "float64", {BytesOf(std::vector<double>{1e308, 1e308})});
  EXPECT_EQ(floats[0].errors.at(0).kind, ReduceError::kSumOverflow);
}

LEVEE_ON_EVERY_BACKEND(Reductions);

TEST(KeyCounter, SpreadsKeysThatAFixedHashWouldPileUp) {
  constexpr size_t kKeys = 2000;
  std::vector<uint64_t> slots(reduce::KeyCounter::SlotsFor(kKeys));
  const reduce::KeyCounter counter{{slots.data(), slots.size()}};
  const reduce::KeyCounter unseeded{counter.slots, 0};
  std::vector<uint32_t> keys;
  for (uint32_t key = 0; keys.size() < kKeys; ++key) {
    if (unseeded.HomeOf(key) == 0) keys.push_back(key);
  }
  for (const uint32_t key : keys) counter.Add(key);
  counter.Add(keys.back());
  for (const uint32_t key : keys) ASSERT_EQ(counter.CountOf(key), key == keys.back() ? 2 : 1);
  size_t longest_run = 0;
  for (size_t slot = 0, run = 0; slot < slots.size(); ++slot) {
    run = counter.IsUsed(slot) ? run + 1 : 0;
    longest_run = std::max(longest_run, run);
  }
  EXPECT_LT(longest_run, kKeys / 10);
}

TEST(ReduceOptions, AnUnknownTypeIsRefusedWithTheKnownOnes) {
  const Pipeline& pipeline = reduce::ThePipeline();
  EXPECT_THAT(
      [&] {
        pipeline.Check(MakeTask(pipeline.schema(), {{"dtype", "half"}}));
      },
      ::testing::ThrowsMessage<InvalidInput>(::testing::HasSubstr("float32")));
}

}  // namespace
}  // namespace levee::testing
