// Kernels that NVIDIA's driver compiles from PTX while a program runs. No other back end has them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "kernels/device/device.h"

namespace levee {

class PtxModule {
 public:
  virtual ~PtxModule() = default;

  // Launches a kernel that has one parameter, which is copied from `arguments`. Throws DeviceError.
  virtual void Launch(Stream& stream, int kernel, uint32_t blocks, uint32_t rows, uint32_t threads,
                      void* arguments) const = 0;
};

// The memory that compiled kernels take on the device is set aside when the compiler is opened.
class PtxCompiler {
 public:
  // No thread of a compiled kernel has more local memory than this.
  static constexpr size_t kMaxLocalBytes = 2048;
  // The code of all modules together takes no more than this.
  static constexpr size_t kMaxCodeBytes = 64 << 20;

  // Returns null unless the stream is one of CUDA, with a driver that can compile.
  static std::unique_ptr<PtxCompiler> Open(Stream& stream);
  virtual ~PtxCompiler() = default;

  // Returns the shared memory that a block can have while another one runs beside it on each multiprocessor.
  virtual size_t shared_bytes_of_block() const = 0;

  // The text has this many kernels, named stage0, stage1 and so on, and each block of theirs gets `shared_bytes`.
  // Returns null if they would pass a limit above. This takes seconds, and may run in any one thread beside those that
  // launch. Throws DeviceError.
  virtual std::unique_ptr<PtxModule> Compile(const std::string& text, int kernels, uint32_t shared_bytes) = 0;
};

}  // namespace levee
