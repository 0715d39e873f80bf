#include "kernels/device/gpu/ptx_module.h"

#if LEVEE_WITH_CUDA

#include <cuda.h>
#include <dlfcn.h>

#include <vector>

#include <fmt/core.h>
#include "kernels/device/gpu/gpu_device.h"

namespace levee {
namespace {

// The driver is looked up and not linked, so that a program also starts on a node without one.
void* DriverSymbol(const char* name) {
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_NOW);
  void* const symbol = kDriver == nullptr ? nullptr : dlsym(kDriver, name);
  if (symbol == nullptr) throw DeviceError(DeviceError::Cause::kSetup, fmt::format("the CUDA driver lacks {}", name));
  return symbol;
}

// cuda.h defines a function's name as that of its current version, which the second macro turns into text.
#define LEVEE_DRIVER(function, ...) LEVEE_DRIVER_VERSIONED(function, __VA_ARGS__)
#define LEVEE_DRIVER_VERSIONED(function, ...)                                                              \
  do {                                                                                                     \
    static auto* const kFunction = reinterpret_cast<decltype(&(function))>(DriverSymbol(#function));       \
    if (const CUresult result = kFunction(__VA_ARGS__); result != CUDA_SUCCESS)                            \
      throw DeviceError(DeviceError::Cause::kKernel,                                                       \
                        fmt::format("{} failed with CUDA error {}", #function, static_cast<int>(result))); \
  } while (false)

// A module stays loaded until the process ends, since unloading would wait for every stream.
class LoadedModule : public PtxModule {
 public:
  LoadedModule(std::vector<CUfunction> kernels, uint32_t shared_bytes)
      : kernels_(std::move(kernels)), shared_bytes_(shared_bytes) {}

  void Launch(Stream& stream, int kernel, uint32_t blocks, uint32_t rows, uint32_t threads,
              void* arguments) const override {
    LEVEE_DRIVER(cuLaunchKernel, kernels_.at(kernel), blocks, rows, 1, threads, 1, 1, shared_bytes_,
                 NativeStream(stream), &arguments, nullptr);
  }

 private:
  std::vector<CUfunction> kernels_;
  uint32_t shared_bytes_;
};

class DriverCompiler : public PtxCompiler {
 public:
  DriverCompiler() {
    LEVEE_DRIVER(cuCtxGetCurrent, &context_);
    CUdevice device = 0;
    LEVEE_DRIVER(cuCtxGetDevice, &device);
    int shared_bytes = 0, reserved_bytes = 0;
    LEVEE_DRIVER(cuDeviceGetAttribute, &shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, device);
    LEVEE_DRIVER(cuDeviceGetAttribute, &reserved_bytes, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, device);
    shared_bytes_of_block_ = shared_bytes / 2 - reserved_bytes;
    // Without this, the first launch of a kernel with more local memory would allocate it, and stop all streams.
    size_t local_bytes = 0;
    LEVEE_DRIVER(cuCtxGetLimit, &local_bytes, CU_LIMIT_STACK_SIZE);
    if (local_bytes < kMaxLocalBytes) LEVEE_DRIVER(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, kMaxLocalBytes);
    // This loads the driver's compiler now. It is then unloaded only after whoever owns this object has stopped.
    Assemble(".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry stage0() { ret; }\n");
    for (size_t bytes = 0; bytes < kMaxCodeBytes; bytes += kPageBytes)
      LEVEE_DRIVER(cuMemAlloc, &reserve_.emplace_back(), kPageBytes);
  }

  size_t shared_bytes_of_block() const override { return shared_bytes_of_block_; }

  std::unique_ptr<PtxModule> Compile(const std::string& text, int kernels, uint32_t shared_bytes) override {
    LEVEE_DRIVER(cuCtxSetCurrent, context_);
    const std::string code = Assemble(text);
    if (code_bytes_ + code.size() > kMaxCodeBytes) return nullptr;
    // The driver finds the room for the code itself, so as much of the reserve is handed back first.
    for (code_bytes_ += code.size(); reserve_.size() * kPageBytes > kMaxCodeBytes - code_bytes_; reserve_.pop_back())
      LEVEE_DRIVER(cuMemFree, reserve_.back());
    CUmodule module = nullptr;
    LEVEE_DRIVER(cuModuleLoadData, &module, code.data());
    std::vector<CUfunction> functions(kernels);
    for (int kernel = 0; kernel < kernels; ++kernel) {
      LEVEE_DRIVER(cuModuleGetFunction, &functions[kernel], module, fmt::format("stage{}", kernel).c_str());
      int local_bytes = 0;
      LEVEE_DRIVER(cuFuncGetAttribute, &local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, functions[kernel]);
      if (static_cast<size_t>(local_bytes) > kMaxLocalBytes) return nullptr;
      LEVEE_DRIVER(cuFuncSetAttribute, functions[kernel], CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                   static_cast<int>(shared_bytes));
    }
    return std::make_unique<LoadedModule>(std::move(functions), shared_bytes);
  }

 private:
  static constexpr size_t kPageBytes = 2 << 20;  // The driver takes device memory in pages of this size.

  // Compiles apart from the loading, which would hold up the launches of other threads meanwhile.
  static std::string Assemble(const std::string& text) {
    CUlinkState link = nullptr;
    LEVEE_DRIVER(cuLinkCreate, 0, nullptr, nullptr, &link);
    LEVEE_DRIVER(cuLinkAddData, link, CU_JIT_INPUT_PTX, const_cast<char*>(text.c_str()), text.size() + 1, "levee", 0,
                 nullptr, nullptr);
    void* image = nullptr;
    size_t bytes = 0;
    LEVEE_DRIVER(cuLinkComplete, link, &image, &bytes);
    std::string code(static_cast<const char*>(image), bytes);
    LEVEE_DRIVER(cuLinkDestroy, link);
    return code;
  }

  CUcontext context_ = nullptr;
  std::vector<CUdeviceptr> reserve_;
  size_t code_bytes_ = 0;
  size_t shared_bytes_of_block_ = 0;
};

}  // namespace

std::unique_ptr<PtxCompiler> PtxCompiler::Open(Stream& stream) try {
  if (stream.backend() != Backend::kCuda) return nullptr;
  stream.Wait();  // This makes the stream's context the current one.
  return std::make_unique<DriverCompiler>();
} catch (const DeviceError& error) {
  fmt::print(stderr, "Kernels cannot be compiled at run time, so they are interpreted: {}\n", error.what());
  return nullptr;
}

}  // namespace levee

#else

std::unique_ptr<levee::PtxCompiler> levee::PtxCompiler::Open(Stream& /*stream*/) { return nullptr; }

#endif
