// Whatever is done to one event, its neighbours keep their bytes and every back end gives the same for it.
#include <gtest/gtest.h>

#include <set>

#include "kernels/device/host_device.h"
#include "kernels/ecal/pipeline.h"
#include "kernels/reduce/pipeline.h"
#include "tests/mutation/ecal_samples.h"
#include "tests/mutation/mutator.h"
#include "tests/support/backend_test.h"

namespace levee::testing {
namespace {

class Mutation : public BackendTest {
 protected:
  // Runs a batch in which clean and mutated events alternate, with every table and in poisoned memory, and compares
  // each event with what the CPU gives for it alone. Returns the statuses that the mutated events had.
  std::set<EventStatus> Check(const Pipeline& pipeline, const ConditionsFiles& files, const Options& options,
                              const std::vector<Bytes>& originals, void (*mutate)(Bytes&, Random&), size_t mutations) {
    Random random(1);
    std::vector<Bytes> batch{random.Pick(originals)};
    while (batch.size() < 2 * mutations) {
      mutate(batch.emplace_back(random.Pick(originals)), random);
      batch.push_back(random.Pick(originals));
    }
    const CompiledConditions conditions = pipeline.CompileConditions(files);
    Runner runner(device(), pipeline, conditions);
    HostDevice host;
    Runner cpu(host, pipeline, conditions);
    const auto results = runner.Run(runner.NewTask(options, {"all"}), batch, 0xFF);

    std::set<EventStatus> statuses;
    for (size_t i = 0; i < batch.size(); ++i) {
      SCOPED_TRACE("event " + std::to_string(i));
      EXPECT_TRUE(results[i] == cpu.Run(cpu.NewTask(options, {"all"}), {&batch[i], 1})[0]);
      if (&pipeline == &ecal::ThePipeline()) {
        EXPECT_EQ(NonFiniteColumn(pipeline.schema(), results[i]), "");
      }
      if (i % 2 == 1) {
        statuses.insert(results[i].status);
      } else {
        EXPECT_EQ(results[i].status, EventStatus::kOk);
      }
    }
    return statuses;
  }

  // The emulator is far slower than the others.
  static size_t Mutations() { return GetParam().starts_with("emulator") ? 60 : 600; }
};

TEST_P(Mutation, OfAnEcalEventIsIsolatedAndReproducible) {
  ecal::SimulatorOptions options = SmallEvents();
  options.occupancy = 0.5;
  const ecal::Simulator simulator(options, InventedConditions());
  std::vector<Bytes> originals;
  for (uint32_t number = 1; number <= 32; ++number) originals.push_back(simulator.Event(number).bytes);
  EXPECT_EQ(Check(ecal::ThePipeline(), InventedConditions(), {}, originals, MutateEcalEvent, Mutations()),
            (std::set{EventStatus::kOk, EventStatus::kDegraded, EventStatus::kFailed}));
}

TEST_P(Mutation, OfAnArrayIsIsolatedAndReproducible) {
  Random random(2);
  std::vector<Bytes> originals;
  for (const size_t size : {1, 31, 200, 1025, 20000}) {
    std::vector<float> values(size);
    for (float& value : values) value = random.Normal();
    originals.push_back(BytesOf(values));
  }
  for (const char* type : {"float32", "int32"}) {
    const auto statuses = Check(reduce::ThePipeline(), {}, {{"dtype", type}}, originals, MutateBytes, Mutations() / 2);
    EXPECT_TRUE(statuses.contains(EventStatus::kOk) && statuses.contains(EventStatus::kFailed));
  }
}

LEVEE_ON_EVERY_BACKEND(Mutation);

}  // namespace
}  // namespace levee::testing
