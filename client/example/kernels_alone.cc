// This example runs the kernels without a server: it sums the numbers 1 to 100 on the CPU back end.
#include <array>
#include <iostream>
#include <numeric>

#include "kernels/pipeline/lane.h"
#include "kernels/registry.h"

int main() {
  const levee::Pipeline& reduce = levee::FindPipeline("reduce");
  const levee::Task task = levee::MakeTask(reduce.schema(), {{"dtype", "float64"}});
  alignas(levee::kEventAlignment) std::array<double, 100> values{};
  std::iota(values.begin(), values.end(), 1);
  const std::array<levee::Extent, 1> events{{{0, sizeof(values)}}};

  // A GPU also needs the input and the output pinned, by Device::PinHost.
  const auto device = levee::OpenDevice(levee::Backend::kCpu);
  const levee::Footprint needs = levee::FootprintOf(reduce, task, sizeof(values));
  levee::Lane lane(*device, needs.device_bytes + levee::kBatchOverhead.device_bytes);
  const levee::DeviceBuffer output = device->Allocate(needs.output_bytes + levee::kBatchOverhead.output_bytes);
  const levee::Products products = lane.Run(reduce, task, std::as_bytes(std::span(values)), events, output.bytes);

  // Tables and columns go by their places in reduce.schema(): this is sums.sum of event 0.
  std::cout << *reinterpret_cast<const double*>(products.Column(0, 1, 0, 1).data()) << '\n';
}
