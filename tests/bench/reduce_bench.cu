// The guarded reduction beside CUB's plain sum, on the same 2^28 floats in device memory.
#include <cub/device/device_reduce.cuh>

#include "kernels/device/gpu/cuda_device.h"
#include "kernels/reduce/segments.h"
#include "tests/bench/measure.h"
#include "tests/support/environment.h"

namespace levee::bench {
namespace {

constexpr size_t kValues = size_t{1} << 28;

int Run() {
  const std::unique_ptr<Device> device = OpenDevice(Backend::kCuda, 0);
  const std::unique_ptr<Stream> stream = device->NewStream();
  std::vector<DeviceBuffer> buffers;
  const auto take = [&](size_t bytes) {
    const std::span<std::byte> memory = buffers.emplace_back(device->Allocate(bytes)).bytes;
    stream->Fill(memory.data(), 0, bytes);
    return Span<std::byte>(memory.data(), bytes);
  };

  std::vector<float> values(kValues);
  double expected = 0;
  for (size_t i = 0; i < kValues; ++i) expected += values[i] = static_cast<float>(i * 2654435761U % 1000) / 8;
  const Span<std::byte> input = take(kValues * sizeof(float));
  stream->Copy(input.data(), values.data(), input.size());
  const Extent whole{0, input.size()};
  const Span<Extent> extents = take(sizeof whole).As<Extent>();
  stream->Copy(extents.data(), &whole, sizeof whole);

  using Summary = reduce::Summary<float>;
  const reduce::SummariseSegments<float> job{
      {{input, extents}, take(reduce::TileSlots(input.size(), 1) * sizeof(Summary)).As<Summary>()},
      take(sizeof(Summary)).As<Summary>(),
      take(sizeof(uint32_t)).As<uint32_t>(),
      {.counts = take(sizeof(ErrorCount)).As<ErrorCount>()}};

  const float* floats = input.As<float>().data();
  float* cub_sum = take(sizeof(float)).As<float>().data();
  size_t cub_bytes = 0;
  cub::DeviceReduce::Sum(nullptr, cub_bytes, floats, cub_sum, kValues);
  std::byte* cub_scratch = take(cub_bytes).data();

  const auto rates = [&](auto launch) {
    return Repeat(50, [&] {
      stream->Mark(0);
      launch();
      stream->Mark(1);
      stream->Wait();
      return static_cast<double>(input.size()) / stream->SecondsBetween(0, 1) / 1e9;
    });
  };
  const auto ours = rates([&] { reduce::Summarise(*stream, job); });
  const auto cubs =
      rates([&] { cub::DeviceReduce::Sum(cub_scratch, cub_bytes, floats, cub_sum, kValues, NativeStream(*stream)); });
  std::printf("%s, 2^28 floats\n", device->name().c_str());
  Print("Levee: count, sum in double, min and max", ours, "GB/s");
  Print("cub::DeviceReduce::Sum", cubs, "GB/s");
  PrintOne("share of CUB", 100 * Median(ours) / Median(cubs), "%");

  Summary summary;
  stream->Copy(&summary, job.summaries.data(), sizeof summary);
  stream->Wait();
  if (summary.sum == expected) return 0;
  std::fprintf(stderr, "The sum is %f, and should be %f\n", summary.sum, expected);
  return 1;
}

}  // namespace
}  // namespace levee::bench

int main() {
  if (levee::testing::TestBackend() == "cuda") return levee::bench::Run();
  std::puts("Skipped: this benchmark needs a GPU, and LEVEE_TEST_BACKEND=cuda");
}
