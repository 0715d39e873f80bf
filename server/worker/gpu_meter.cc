// NVML comes with the driver, which a host may lack, so it is loaded at run time and its few calls are declared here.
#include "server/worker/gpu_meter.h"

#include <dlfcn.h>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <array>
#include <chrono>
#include <stdexcept>

namespace levee::server {
namespace {

constexpr Milliseconds kPeriod{1000};
constexpr std::chrono::seconds kStaleAfter{5};

using Library = std::unique_ptr<void, int (*)(void*)>;

// Both of NVIDIA's libraries return 0 for success.
constexpr int kMissingFunction = 13;  // NVML calls this code NVML_ERROR_FUNCTION_NOT_FOUND.

template <class... Arguments>
int Call(const Library& library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library.get(), name));
  return function != nullptr ? function(arguments...) : kMissingFunction;
}

// CUDA_VISIBLE_DEVICES renumbers the GPUs for CUDA but not for NVML, so they are matched by UUID.
std::string UuidOfOpenGpu() {
  const Library cuda(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), dlclose);
  int device = 0;
  std::array<uint8_t, 16> bytes{};
  if (!cuda || Call(cuda, "cuCtxGetDevice", &device) != 0 || Call(cuda, "cuDeviceGetUuid", bytes.data(), device) != 0) {
    return {};
  }
  const auto hex = [&bytes](size_t first, size_t count) { return fmt::join(&bytes[first], &bytes[first] + count, ""); };
  return fmt::format("GPU-{:02x}-{:02x}-{:02x}-{:02x}-{:02x}", hex(0, 4), hex(4, 2), hex(6, 2), hex(8, 2), hex(10, 6));
}

}  // namespace

class GpuMeter::Nvml {
 public:
  // Throws std::runtime_error.
  explicit Nvml(const std::string& uuid) : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE), dlclose) {
    if (!library_) throw std::runtime_error(dlerror());
    if (const int error = Call(library_, "nvmlInit_v2")) Fail("start", error);
    if (const int error = Call(library_, "nvmlDeviceGetHandleByUUID", uuid.c_str(), &device_)) {
      Call(library_, "nvmlShutdown");
      Fail("find " + uuid, error);
    }
  }
  ~Nvml() { Call(library_, "nvmlShutdown"); }

  // Throws std::runtime_error if there is no figure at all.
  void Read(GpuReading& reading) const {
    struct Utilization {
      unsigned gpu_percent, memory_percent;
    };
    struct Memory {
      uint64_t total, free, used;
    };
    int error = 0;
    int failures = 0;
    const auto get = [&](const char* name, auto& value) {
      error = Call(library_, name, device_, &value);
      failures += error != 0 ? 1 : 0;
      return error == 0;
    };
    if (Utilization use{}; get("nvmlDeviceGetUtilizationRates", use)) reading.utilization = use.gpu_percent / 100.0;
    if (Memory memory{}; get("nvmlDeviceGetMemoryInfo", memory)) {
      reading.memory_used_bytes = memory.used;
      reading.memory_total_bytes = memory.total;
    }
    unsigned milliwatts = 0;
    if (get("nvmlDeviceGetPowerUsage", milliwatts)) reading.power_watts = milliwatts / 1000.0;
    if (get("nvmlDeviceGetEnforcedPowerLimit", milliwatts)) reading.power_limit_watts = milliwatts / 1000.0;
    if (failures == 4) Fail("read the GPU", error);
  }

 private:
  [[noreturn]] void Fail(const std::string& doing, int error) const {
    const auto explain = reinterpret_cast<const char* (*)(int)>(dlsym(library_.get(), "nvmlErrorString"));
    throw std::runtime_error("NVML cannot " + doing + ": " +
                             (explain != nullptr ? explain(error) : fmt::format("error {}", error)));
  }

  Library library_;
  void* device_ = nullptr;
};

GpuMeter::GpuMeter() : uuid_(UuidOfOpenGpu()), latest_{FixedText<40>(uuid_)} {
  if (!uuid_.empty()) ticker_.emplace(kPeriod, [this] { Measure(); });
}

GpuMeter::~GpuMeter() = default;

GpuReading GpuMeter::latest() const {
  const MutexLock lock(mutex_);
  if (uuid_.empty() || Clock::now() - measured_at_ < kStaleAfter) return latest_;
  return {latest_.uuid, FixedText<256>("NVML does not answer")};
}

void GpuMeter::Measure() {
  GpuReading reading{FixedText<40>(uuid_)};
  try {
    if (!nvml_) nvml_ = std::make_unique<Nvml>(uuid_);
    nvml_->Read(reading);
  } catch (const std::runtime_error& error) {
    reading.problem = FixedText<256>(error.what());
  }
  const MutexLock lock(mutex_);
  latest_ = reading;
  measured_at_ = Clock::now();
}

}  // namespace levee::server
