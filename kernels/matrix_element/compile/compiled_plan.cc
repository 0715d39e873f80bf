#include "kernels/matrix_element/compile/compiled_plan.h"

#include <deque>
#include <map>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include "common/mutex.h"

namespace levee::matrix_element {
namespace {

// A plan is compiled once its points have taken this many evaluations of terms, which is some milliseconds of a GPU.
constexpr uint64_t kTermsWorthCompiling = 100'000'000;

}  // namespace
int Tune(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

class CompilerThread {
 public:
  // There is one for the process, which has one GPU. It is null if that has no compiler, or none was opened yet.
  static CompilerThread* Get(Stream* stream) {
    static std::atomic<CompilerThread*> opened = nullptr;
    if (stream == nullptr) return opened;
    if (stream->backend() != Backend::kCuda) return nullptr;
    static CompilerThread thread(PtxCompiler::Open(*stream));
    return opened = thread.compiler_ ? &thread : nullptr;
  }

  ~CompilerThread() {
    {
      const MutexLock lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_all();
    thread_.join();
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
  explicit CompilerThread(std::unique_ptr<PtxCompiler> compiler) : compiler_(std::move(compiler)), thread_([this] { Run(); }) {}

  void Run() {
    while (true) {
      std::shared_ptr<Compilation> next;
      {
        const MutexLock lock(mutex_);
        while (waiting_.empty() && !stopping_) changed_.wait(mutex_);
        if (stopping_) return;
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
    for (const auto& [schedule, inner_spins] : WaysToCompile(compilation.plan_)) {
      const Trace trace = TraceOf(compilation.plan_, inner_spins);
      if (trace.weights.size() > PtxArguments::kMaxWeights) return;
      PtxKernels kernels = WritePtx(trace, schedule, Tune("WINDOW", 9), Tune("REGS", 255));
      // Processes that differ only in their generations have the same text.
      const auto [entry, fresh] = modules_.try_emplace(std::exchange(kernels.text, {}));
      if (fresh) entry->second = compiler_->Compile(entry->first, static_cast<int>(kernels.launches.size()));
      if (!entry->second) { fmt::print("NOT COMPILED\n"); continue; }
      compilation.compiled_ = {std::move(kernels), trace.weights, entry->second};
      compilation.is_ready_ = true;
      return;
    }
  }

  const std::unique_ptr<PtxCompiler> compiler_;
  std::map<std::string, std::shared_ptr<const PtxModule>> modules_;
  Mutex mutex_{LockRank::kMatrixElementCache};
  ConditionVariable changed_;
  std::deque<std::weak_ptr<Compilation>> waiting_ LEVEE_GUARDED_BY(mutex_);
  bool stopping_ LEVEE_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

void CompiledPlan::Launch(Stream& stream, const ParamCard& card, uint32_t points, PointTable input, PointTable output, double* table) const {
  PtxArguments arguments{input.numbers, output.numbers, table, points};
  for (size_t i = 0; i < weights.size(); ++i) arguments.weights.at(i) = weights[i].factor * ValueOf(weights[i].constant, card);
  for (int kernel = 0; kernel < std::ssize(kernels.launches); ++kernel) {
    const auto [threads_per_point, rows] = kernels.launches[kernel];
    module->Launch(stream, kernel, CeilDiv(points * threads_per_point, PtxKernels::kThreads), rows, PtxKernels::kThreads, &arguments);
  }
}

std::vector<std::pair<Schedule, int>> WaysToCompile(const Plan& plan) {
  if (plan.term_evaluations > 100'000) return {};
  return {{static_cast<Schedule>(Tune("STAGED", 0)), std::min<int>(Tune("INNER", 1), plan.spin_states.size())}};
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
