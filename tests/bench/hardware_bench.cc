// What the bus, the memories and the arithmetic units allow: the floors under the other figures.
#include <cstring>

#include "tests/bench/measure.h"
#include "tests/bench/multiply_add.h"
#include "tests/support/environment.h"
#include "tests/support/runner.h"

namespace levee::bench {
namespace {

constexpr size_t kBytes = 512 << 20;
constexpr size_t kEventBytes = 120'000;

template <class Copy>
void PrintRate(const std::string& name, size_t bytes, Copy copy) {
  Print(name, Repeat(9, [&] { return static_cast<double>(bytes) / SecondsOf(copy) / 1e9; }), "GB/s");
}

// A fused multiply-add counts as two operations.
template <class Real>
void PrintArithmetic(const std::string& name, Stream& stream, std::byte* on_device) {
  constexpr size_t kBlocks = 1 << 15;
  const auto run = [&] {
    Launch(stream, kBlocks, MultiplyAdd<Real>{Real{0.75}, reinterpret_cast<Real*>(on_device)});
    stream.Wait();
  };
  Print(name, Repeat(9, [&] { return 2 * kBlocks * MultiplyAdd<Real>::kPerBlock / SecondsOf(run) / 1e12; }), "TFLOP/s");
}

void Run() {
  const std::unique_ptr<Device> device = testing::OpenBackend(testing::TestBackend());
  const testing::PinnedBlock pinned(*device, 2 * kBytes);
  std::byte* host = pinned.memory.bytes.data();
  std::printf("%s\n", device->name().c_str());
  PrintRate("host memory, copied by one thread", kBytes, [&] { std::memcpy(host + kBytes, host, kBytes); });
  if (device->backend() == Backend::kCpu) return;

  const DeviceBuffer buffer = device->Allocate(4 * kBytes);
  std::byte* there = buffer.bytes.data();
  const std::unique_ptr<Stream> in = device->NewStream();
  const std::unique_ptr<Stream> out = device->NewStream();
  const auto bus = [&](size_t bytes_in, size_t bytes_out) {
    in->Copy(there, host, bytes_in);
    out->Copy(host + kBytes, there + kBytes, bytes_out);
    in->Wait();
    out->Wait();
  };
  PrintRate("bus, to the device", kBytes, [&] { bus(kBytes, 0); });
  PrintRate("bus, from the device", kBytes, [&] { bus(0, kBytes); });
  PrintRate("bus, each way with both at once", kBytes, [&] { bus(kBytes, kBytes); });
  PrintRate("device memory, read and written", 4 * kBytes, [&] {
    in->Copy(there + 2 * kBytes, there, 2 * kBytes);
    in->Wait();
  });
  const auto round_trip = [&] {
    in->Copy(there, host, kEventBytes);
    in->Fill(there + kBytes, 0, 1);
    in->Copy(host + kBytes, there, kEventBytes);
    in->Wait();
  };
  Print("120 kB in, one launch, 120 kB out", Repeat(1000, [&] { return 1e6 * SecondsOf(round_trip); }), "us");
  if (!IsGpu(device->backend())) return;
  PrintArithmetic<float>("FP32 arithmetic", *in, there);
  PrintArithmetic<double>("FP64 arithmetic", *in, there);
}

}  // namespace
}  // namespace levee::bench

int main() { levee::bench::Run(); }
