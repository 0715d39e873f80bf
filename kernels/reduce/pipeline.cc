#include "kernels/reduce/pipeline.h"

#include <array>

#include "kernels/pipeline/batch.h"
#include "kernels/pipeline/names.h"
#include "kernels/pipeline/options.h"
#include "kernels/reduce/segments.h"
#include "kernels/reduce/write_sums.h"

namespace levee::reduce {
namespace {

constexpr int kSums = 0;
enum Columns { kCount, kSum, kMin, kMax };

template <class T>
void RunAs(Batch& batch) {
  const size_t events = batch.events().size();
  const auto tiles = batch.Scratch<Summary<T>>(TileSlots(batch.events().bytes.size(), events));
  const auto summaries = batch.Scratch<Summary<T>>(events);
  const auto offsets = batch.Scratch<uint32_t>(events + 1);
  Summarise<T>(batch.stream(), {{batch.events(), tiles}, summaries, offsets, batch.errors()});
  Launch(batch.stream(), 1, CountsToOffsets{offsets});
  Launch(batch.stream(), CeilDiv(events, WriteSums<T>::kThreads),
         WriteSums<T>{summaries, offsets, batch.Column<uint64_t>(kSums, kCount), batch.Column<Wide<T>>(kSums, kSum),
                      batch.Column<Wide<T>>(kSums, kMin), batch.Column<Wide<T>>(kSums, kMax)});
  batch.SetOffsets(kSums, offsets);
}

struct ElementType {
  std::string_view name;
  DataType wide;
  void (*run)(Batch&);
};

const ElementType& ElementTypeOf(const Options& options) {
  static constexpr std::array<ElementType, 6> kTypes{{{"int32", DataType::kI64, RunAs<int32_t>},
                                                      {"int64", DataType::kI64, RunAs<int64_t>},
                                                      {"uint32", DataType::kU64, RunAs<uint32_t>},
                                                      {"uint64", DataType::kU64, RunAs<uint64_t>},
                                                      {"float32", DataType::kF64, RunAs<float>},
                                                      {"float64", DataType::kF64, RunAs<double>}}};
  const std::string& name = options.at("dtype");
  for (const ElementType& type : kTypes) {
    if (type.name == name) return type;
  }
  RefuseOption(options, "dtype", "be " + NamesOf(kTypes));
}

class ReducePipeline : public Pipeline {
 public:
  const Schema& schema() const override { return schema_; }

  void Check(const Task& task) const override { ElementTypeOf(task.options); }

  DataType TypeOf(int /*table*/, int column, const Options& options) const override {
    return column == kCount ? DataType::kU64 : ElementTypeOf(options).wide;
  }

  EventNeeds NeedsOf(uint64_t event_bytes, const Task& /*task*/) const override {
    const size_t summaries = CeilDiv(event_bytes, kTileBytes) + 2;
    return {summaries * sizeof(Summary<int64_t>) + sizeof(uint32_t), {1}};
  }

  void Run(const Task& task, Batch& batch) const override { ElementTypeOf(task.options).run(batch); }

 private:
  Schema schema_{
      .name = "reduce",
      .summary = "Count, sum, minimum and maximum of an array",
      .input = "Little-endian values of the type that the option dtype names",
      .max_event_bytes = 128 << 20,
      .error_records = 16,
      .options = {{"dtype", "float64", "int32, int64, uint32, uint64, float32 or float64"}},
      .tables = {{"sums",
                  "One row for each array. The sum, min and max of integers are int64 or uint64, like their sign",
                  true,
                  {{"count", DataType::kU64, "", "The finite values"},
                   {"sum", DataType::kF64, "", "Their sum: exact for integers, in double precision for floats"},
                   {"min", DataType::kF64, "", "The least, or 0 if there is none"},
                   {"max", DataType::kF64, "", "The greatest, or 0 if there is none"}}}},
  };
};

}  // namespace

const Pipeline& ThePipeline() {
  static const ReducePipeline kPipeline;
  return kPipeline;
}

}  // namespace levee::reduce
