// The device and guard layers.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "client/simulate/random.h"
#include "kernels/device/arena.h"
#include "kernels/device/emulator/emulator.h"
#include "kernels/ecal/errors.h"
#include "kernels/guard/cursor.h"
#include "kernels/guard/error_log.h"
#include "kernels/reduce/scan.h"
#include "tests/support/backend_test.h"
#include "tests/unit/device_kernels.h"

namespace levee::testing {
namespace {

using ::testing::ElementsAre;

class DeviceLayer : public BackendTest {
 protected:
  Stream& stream() {
    if (stream_ == nullptr) stream_ = device().NewStream();
    return *stream_;
  }

  template <class T>
  Span<T> Upload(const std::vector<T>& values) {
    std::byte* memory = buffers_.emplace_back(device().Allocate(values.size() * sizeof(T))).bytes.data();
    stream().Copy(memory, values.data(), values.size() * sizeof(T));
    stream().Wait();
    return {reinterpret_cast<T*>(memory), values.size()};
  }

  template <class T>
  std::vector<T> Download(Span<T> span) {
    std::vector<T> values(span.size());
    stream().Copy(values.data(), span.data(), span.size() * sizeof(T));
    stream().Wait();
    return values;
  }

 private:
  std::unique_ptr<Stream> stream_;
  std::vector<DeviceBuffer> buffers_;
};

// The canary for a compiler that fuses a multiply and an add, rounds a division or a root loosely, or flushes
// denormals to zero.
TEST_P(DeviceLayer, FloatsRoundAsOnTheHost) {
  Random random(1);
  std::vector<std::array<float, 2>> inputs(4096);
  for (auto& [x, y] : inputs) {
    x = static_cast<float>(40 * random.Uniform() - 20);
    y = static_cast<float>(std::exp(16 * random.Uniform() - 8));
  }
  const auto values = Upload(std::vector<EvaluateMath::Values>(inputs.size()));
  Launch(stream(), 3, EvaluateMath{Upload(inputs), values});
  const auto results = Download(values);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto [x, y] = inputs[i];
    const volatile float first = x * x;
    const volatile float second = y * y;
    ASSERT_EQ(results[i].unfused, first - second);
    ASSERT_EQ(results[i].quotient_of_root, x / std::sqrt(y));
    ASSERT_EQ(results[i].denormal, x * EvaluateMath::kTiny);
    ASSERT_EQ(results[i].wide_quotient_of_root, x / std::sqrt(double{y}));
    ASSERT_EQ(results[i].exp2, Exp2(x));
    ASSERT_EQ(results[i].log2, Log2(y));
    ASSERT_EQ(results[i].reciprocal, Reciprocal(y));
    ASSERT_NEAR(Exp2(x) / std::exp2(double{x}), 1, 2e-7);
    ASSERT_NEAR(Log2(y) / std::log2(double{y}), 1, 2e-7);
    ASSERT_NEAR(Reciprocal(y) * double{y}, 1, 1e-7);
  }
}

TEST_P(DeviceLayer, AFullAppendBufferCountsTheTrueDemand) {
  constexpr uint32_t kCapacity = 100;
  for (const uint32_t count : {kCapacity - 1, kCapacity, kCapacity + 1, 10 * kCapacity}) {
    const Span<uint32_t> memory = Upload(std::vector<uint32_t>(kCapacity + 1));
    const Span<uint32_t> demand = Upload(std::vector<uint32_t>(1));
    Launch(stream(), 2, AppendNumbers{count, memory.Sub(0, kCapacity), demand.data()});
    const std::vector<uint32_t> stored = Download(memory);
    EXPECT_THAT(Download(demand), ElementsAre(count));
    EXPECT_EQ(std::ranges::count(stored, 0), stored.size() - std::min(count, kCapacity));
    EXPECT_EQ(stored.back(), 0);
  }
}

TEST_P(DeviceLayer, CountsBecomeOffsets) {
  for (const size_t count : {0, 1, 31, 32, 33, 64, 255, 256, 257, 1000}) {
    std::vector<uint32_t> counts(count + 1);
    std::iota(counts.begin(), counts.end(), 3);
    const Span<uint32_t> offsets = Upload(counts);
    Launch(stream(), 1, reduce::CountsToOffsets{offsets});
    std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), 0U);
    EXPECT_EQ(Download(offsets), counts);
  }
}

LEVEE_ON_EVERY_BACKEND(DeviceLayer);

// Assumes a warp of 32, as a kernel must not.
struct CountWith32Lanes {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  uint32_t* count;

  template <class Thread>
  void operator()(const Thread& thread, Shared& /*shared*/) const {
    const auto votes = static_cast<uint32_t>(thread.Ballot(true));
    if (thread.rank_in_warp() == 0) AtomicAdd(*count, PopCount(votes));
  }
};

TEST(Emulator, ShowsCodeThatAssumesAWarpOf32) {
  std::array<uint32_t, 2> counts{};
  LaunchEmulated<32>(dynamic_cast<EmulatingStream&>(*OpenEmulator(32)->NewStream()), 1, CountWith32Lanes{&counts[0]});
  LaunchEmulated<64>(dynamic_cast<EmulatingStream&>(*OpenEmulator(64)->NewStream()), 1, CountWith32Lanes{&counts[1]});
  EXPECT_THAT(counts, ElementsAre(128, 64));
}

struct MismatchedBarriers {
  static constexpr int kThreads = 64;
  using Shared = NoShared;

  template <class Thread>
  void operator()(const Thread& thread, Shared& /*shared*/) const {
    thread.index() == 5 ? thread.SyncWarp() : thread.SyncBlock();
  }
};

TEST(Emulator, ReportsABarrierThatIsNeverReached) {
  const auto device = OpenEmulator(32);
  const auto stream = device->NewStream();
  EXPECT_THROW(LaunchEmulated<32>(dynamic_cast<EmulatingStream&>(*stream), 1, MismatchedBarriers{}), DeviceError);
}

TEST(Arena, RefusesWhatDoesNotFitAndAllocatesOnce) {
  const auto device = OpenDevice(Backend::kCpu);
  Arena arena(*device, 1024);
  const std::byte* first = arena.Take(1000).data();
  EXPECT_THROW(arena.Take(100), std::length_error);
  arena.Rewind(0);
  EXPECT_EQ(arena.Take(1024).data(), first);
  EXPECT_EQ(device->allocations(), 1);
}

TEST(Guards, ASpanStaysInside) {
  std::array<int, 4> memory{1, 2, 3, 4};
  const Span<int> span(memory.data(), 3);
  span.Store(3, 9);
  EXPECT_THAT(memory, ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(span.Load(3, -1), -1);
  EXPECT_EQ(span.Sub(2, SIZE_MAX).size(), 1);
  EXPECT_TRUE(span.Sub(SIZE_MAX, 2).empty());
  EXPECT_TRUE(span.As<std::byte>().Sub(1).As<int>().empty());
}

TEST(Guards, ACursorAlwaysAdvancesAndNeverPassesTheEnd) {
  const std::array<int, 3> memory{1, 2, 3};
  Cursor<int> cursor({memory.data(), memory.size()});
  cursor.Advance(0);
  EXPECT_EQ(cursor.Peek(), 2);
  EXPECT_EQ(cursor.Peek(2), 0);
  cursor.Advance(SIZE_MAX);
  EXPECT_TRUE(cursor.AtEnd());
  EXPECT_EQ(cursor.position(), 3);
}

TEST(Guards, AFullErrorLogKeepsExactCounts) {
  ErrorCount count{};
  std::array<ErrorRecord, 2> records;
  DroppedErrors dropped{};
  const EventLog log(count, {records.data(), records.size()}, {&dropped, 1});
  for (int i = 0; i < 5; ++i) log.Append({.kind = EcalError::kTowerId, .value = i}, 7);
  EXPECT_EQ(log.count(), 5);
  EXPECT_EQ(records[1].value, 1);
  EXPECT_EQ(dropped.by_kind.at(static_cast<int>(EcalError::kTowerId)), 3);
  EXPECT_EQ(dropped.by_unit[7], 3);
}

}  // namespace
}  // namespace levee::testing
