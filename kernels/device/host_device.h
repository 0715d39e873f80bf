// The CPU back end and the emulator share these classes: device memory is host memory, and work is done when it is
// queued.
#pragma once

#include <array>
#include <chrono>
#include <cstring>

#include "kernels/device/device.h"

namespace levee {

class HostStream : public Stream {
 public:
  Backend backend() const override { return Backend::kCpu; }
  void Copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void Fill(void* to, uint8_t byte, size_t bytes) override {
    if (bytes > 0) std::memset(to, byte, bytes);
  }
  void Wait() override {}
  void Mark(int mark) override { marks_.at(mark) = std::chrono::steady_clock::now(); }
  double SecondsBetween(int earlier, int later) override {
    return std::chrono::duration<double>(marks_.at(later) - marks_.at(earlier)).count();
  }

 private:
  std::array<std::chrono::steady_clock::time_point, kMarks> marks_;
};

class HostDevice : public Device {
 public:
  Backend backend() const override { return Backend::kCpu; }
  std::string name() const override { return "CPU"; }
  int warp_width() const override { return 1; }
  std::unique_ptr<Stream> NewStream() override { return std::make_unique<HostStream>(); }
  DeviceBuffer Allocate(size_t bytes) override;
  Pin PinHost(std::span<std::byte> memory) override;
};

}  // namespace levee
