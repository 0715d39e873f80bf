// Compiles the plans that are used much, in a thread of its own. The interpreter serves them meanwhile.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "kernels/device/gpu/ptx_module.h"
#include "kernels/matrix_element/compile/ptx.h"

namespace levee::matrix_element {

struct CompiledPlan {
  PtxKernels kernels;  // Their text is dropped once it is compiled.
  std::vector<Weight> weights;
  std::shared_ptr<const PtxModule> module;

  // `table` has room for kernels.table_columns.
  void Launch(Stream& stream, const ParamCard& card, uint32_t points, PointTable input, PointTable output,
              double* table) const;
};

// Says whether a plan is small enough to try.
bool MayBeCompiled(const Plan& plan);
// Returns the kernels that should be fastest where a block can have `shared_bytes`, without their module. A plan that
// is too large gets none.
std::optional<CompiledPlan> WriteKernels(const Plan& plan, size_t shared_bytes);

// A Compilation is the compiled form of one plan, which may come later or never.
class Compilation : public std::enable_shared_from_this<Compilation> {
 public:
  explicit Compilation(Plan plan) : plan_(std::move(plan)) {}

  // Notes that this many points are about to be evaluated, and returns the kernels if they are ready.
  const CompiledPlan* Use(Stream& stream, size_t points);

 private:
  friend class CompilerThread;

  const Plan plan_;
  std::atomic<uint64_t> points_ = 0;
  std::atomic<bool> is_ready_ = false;
  CompiledPlan compiled_;
};

// Sets the device memory aside that compiled kernels will take. A server calls this before it is ready.
void OpenCompiler(Stream& stream);

// Returns when no plan waits for the compiler. Tests and benchmarks use it.
void WaitForCompiler();

}  // namespace levee::matrix_element
