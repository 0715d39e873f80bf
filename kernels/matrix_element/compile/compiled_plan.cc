#include "kernels/matrix_element/compile/compiled_plan.h"

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include "common/mutex.h"
#include "kernels/matrix_element/plan/layout.h"

namespace levee::matrix_element {
namespace {

// A plan is compiled once its points have taken this many evaluations of terms, which is some milliseconds of a GPU.
constexpr uint64_t kTermsWorthCompiling = 100'000'000;
// These limits were tuned on an H100. A thread that takes a whole point keeps most numbers in its registers only up to
// the first two. Past the others, compiling takes too long.
constexpr size_t kMaxUnrolledOperations = 2200, kMaxOperationsByPoint = 3200, kMaxOperationsByBlock = 20'000,
                 kMaxOperations = 120'000;
// With this many threads for each point, two blocks fit the registers of a multiprocessor.
constexpr uint64_t kMaxStatesByBlock = 128;
constexpr uint64_t kMaxTermEvaluations = 700'000;
constexpr int kMaxOuterSpins = 7;

}  // namespace

class CompilerThread {
 public:
  // There is one for the process, which has one GPU. It is null if that has no compiler, or none was opened yet.
  static CompilerThread* Get(Stream* stream) {
    static std::atomic<CompilerThread*> opened = nullptr;
    if (stream == nullptr) return opened;
    if (stream->backend() != Backend::kCuda) return nullptr;
    // It is never destroyed, since its thread runs until the process ends.
    static auto* const kThread = new CompilerThread(PtxCompiler::Open(*stream));
    return opened = kThread->compiler_ ? kThread : nullptr;
  }

  void Add(const std::shared_ptr<Compilation>& compilation) {
    const MutexLock lock(mutex_);
    waiting_.push_back(compilation);
    changed_.notify_all();
  }

  void Wait() {
    const MutexLock lock(mutex_);
    while (!waiting_.empty()) changed_.wait(mutex_);
  }

 private:
  // A text may have megabytes, so only its size and its hash are kept.
  using TextKey = std::pair<size_t, size_t>;

  explicit CompilerThread(std::unique_ptr<PtxCompiler> compiler) : compiler_(std::move(compiler)) {
    on_exit([](int status, void* self) { static_cast<CompilerThread*>(self)->AtExit(status); }, this);
    std::thread([this] { Run(); }).detach();
  }

  // The driver's compiler can be neither interrupted nor unloaded while it works, and may need many more seconds. A
  // program that ends meanwhile therefore skips the remaining destructors.
  void AtExit(int status) {
    const MutexLock lock(mutex_);
    if (waiting_.empty()) return;
    std::fflush(nullptr);
    std::_Exit(status);
  }

  [[noreturn]] void Run() {
    while (true) {
      std::shared_ptr<Compilation> next;
      {
        const MutexLock lock(mutex_);
        while (waiting_.empty()) changed_.wait(mutex_);
        next = waiting_.front().lock();
      }
      try {
        if (next) Compile(*next);
      } catch (const std::exception& error) {
        fmt::print(stderr, "A matrix element stays interpreted: {}\n", error.what());
      }
      const MutexLock lock(mutex_);
      waiting_.pop_front();
      changed_.notify_all();
    }
  }

  void Compile(Compilation& compilation) {
    std::optional<CompiledPlan> compiled = WriteKernels(compilation.plan_, compiler_->shared_bytes_of_block());
    if (!compiled) return;
    // Processes that differ only in their generations have the same text.
    const std::string text = std::exchange(compiled->kernels.text, {});
    const TextKey key{text.size(), std::hash<std::string>()(text)};
    const auto known = modules_.find(key);
    compiled->module = known != modules_.end()
                           ? known->second
                           : compiler_->Compile(text, static_cast<int>(compiled->kernels.launches.size()),
                                                compiled->kernels.shared_bytes);
    if (!compiled->module) return;
    modules_.try_emplace(key, compiled->module);
    compilation.compiled_ = std::move(*compiled);
    compilation.is_ready_ = true;
  }

  const std::unique_ptr<PtxCompiler> compiler_;
  std::map<TextKey, std::shared_ptr<const PtxModule>> modules_;
  Mutex mutex_{LockRank::kMatrixElementCache};
  ConditionVariable changed_;
  std::deque<std::weak_ptr<Compilation>> waiting_ LEVEE_GUARDED_BY(mutex_);
};

void CompiledPlan::Launch(Stream& stream, const ParamCard& card, uint32_t points, PointTable input, PointTable output,
                          double* table) const {
  PtxArguments arguments{input.numbers, output.numbers, table, points, 0};
  for (size_t i = 0; i < weights.size(); ++i)
    arguments.weights.at(i) = weights[i].factor * ValueOf(weights[i].constant, card);
  for (int kernel = 0; kernel < std::ssize(kernels.launches); ++kernel) {
    const auto [threads_per_point, rows] = kernels.launches[kernel];
    module->Launch(stream, kernel, CeilDiv(points * threads_per_point, kernels.threads), rows, kernels.threads,
                   &arguments);
  }
}

bool MayBeCompiled(const Plan& plan) {
  return plan.term_evaluations <= kMaxTermEvaluations && std::ssize(plan.spin_states) <= kMaxOuterSpins;
}

std::optional<CompiledPlan> WriteKernels(const Plan& plan, size_t shared_bytes) {
  struct Way {
    Schedule schedule;
    int inner_spins;
    size_t max_operations;
  };
  const int all_spins = static_cast<int>(plan.spin_states.size());
  for (const Way& way :
       {Way{Schedule::kByPoint, all_spins, kMaxUnrolledOperations},
        Way{Schedule::kByPoint, plan.root_spins, kMaxOperationsByPoint},
        Way{Schedule::kByBlock, plan.root_spins, kMaxOperationsByBlock},
        Way{Schedule::kByStage, plan.root_spins, kMaxOperations}, Way{Schedule::kByStage, 0, kMaxOperations}}) {
    // A term takes at least one operation, so this check spares the tracing of what is far too long.
    const uint64_t outer_states = plan.StatesOf(~0U << way.inner_spins);
    if (plan.term_evaluations / outer_states > way.max_operations ||
        (way.schedule == Schedule::kByBlock && outer_states > kMaxStatesByBlock) ||
        way.inner_spins > Layout::MostInnerSpins(plan, 1 << kStateBits, kMaxSlots))
      continue;
    const Trace trace = TraceOf(plan, way.inner_spins);
    PtxKernels kernels = WritePtx(trace, way.schedule);
    if (kernels.operations <= way.max_operations && kernels.shared_bytes <= shared_bytes &&
        trace.weights.size() <= PtxArguments::kMaxWeights)
      return CompiledPlan{std::move(kernels), trace.weights};
  }
  return std::nullopt;
}

const CompiledPlan* Compilation::Use(Stream& stream, size_t points) {
  if (is_ready_) return &compiled_;
  const uint64_t enough = kTermsWorthCompiling / plan_.term_evaluations, before = points_.fetch_add(points);
  if (before < enough && before + points >= enough) {
    if (CompilerThread* const compiler = CompilerThread::Get(&stream)) compiler->Add(shared_from_this());
  }
  return nullptr;
}

void OpenCompiler(Stream& stream) { CompilerThread::Get(&stream); }

void WaitForCompiler() {
  if (CompilerThread* const compiler = CompilerThread::Get(nullptr)) compiler->Wait();
}

}  // namespace levee::matrix_element
