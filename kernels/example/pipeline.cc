#include "kernels/example/find_hits.h"
#include "kernels/pipeline/batch.h"

namespace levee::example {

class Example : public Pipeline {
 public:
  const Schema& schema() const override { return schema_; }

  EventNeeds NeedsOf(uint64_t /*event_bytes*/, const Task& task) const override {
    return {.scratch_bytes = sizeof(uint32_t), .rows = {task.capacity[0]}};
  }

  void Run(const Task& task, Batch& batch) const override {
    const size_t events = batch.events().size();
    const auto offsets = batch.Scratch<uint32_t>(events + 1);
    FindHits find{batch.events(), static_cast<uint32_t>(task.capacity[0]), offsets, batch.errors(), batch.demand()};
    Launch(batch.stream(), events, find);
    Launch(batch.stream(), 1, reduce::CountsToOffsets{offsets});
    find.writing = true;
    find.channels = batch.Column<uint32_t>(0, 0);
    Launch(batch.stream(), events, find);
    batch.SetOffsets(0, offsets);
  }

 private:
  Schema schema_{
      .name = "example",
      .summary = "Zero suppression",
      .input = "A 16-bit sample for each channel, little-endian",
      .max_event_bytes = 1 << 20,
      .error_records = 2,
      .tables = {{"hits", "The samples of 1000 or more", true, {{"channel", DataType::kU32, "", "From 0"}}}},
      .buffers = {{.name = "hits", .meaning = "Hits of one event", .capacity = 100, .reserve = 10'000}},
  };
};

const Pipeline& ThePipeline() {
  static const Example kPipeline;
  return kPipeline;
}

}  // namespace levee::example
