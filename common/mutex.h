// This file has locks whose use the compiler checks (Clang's -Wthread-safety), and the order in which they may be
// taken.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace levee {

#if defined(__clang__)
#define LEVEE_THREAD_ANNOTATION(attribute) __attribute__((attribute))
#else
#define LEVEE_THREAD_ANNOTATION(attribute)
#endif

// The field may be used only while the mutex is held.
#define LEVEE_GUARDED_BY(mutex) LEVEE_THREAD_ANNOTATION(guarded_by(mutex))
// The function may be called only while the mutex is held.
#define LEVEE_REQUIRES(mutex) LEVEE_THREAD_ANNOTATION(requires_capability(mutex))
// The function takes the mutex itself.
#define LEVEE_EXCLUDES(mutex) LEVEE_THREAD_ANNOTATION(locks_excluded(mutex))

// Every mutex of Levee has a rank. A thread that holds one may take only those that stand below it here, so no two
// threads can wait for each other. Builds with a sanitizer check this each time that a mutex is taken.
enum class LockRank : uint8_t {
  // With --local the client calls the server in its own threads, so the client's mutexes come first.
  kBenchTotals,
  kReweightedEvents,
  kBatchQueue,
  kServerPool,
  kConditionsPin,
  kRegionBorrower,
  kRegionSpace,

  // These two mutexes make slow operations take turns.
  kConditionsLoad,
  kRegionLending,

  // These belong to the transports.
  kHealthWatches,
  kCall,
  kCallList,
  kSegments,

  // These belong to the engine.
  kMessageMemory,
  kUploads,
  kDownloads,
  kIntervalLoader,
  kScheduler,
  kFaultHistory,
  kWorkerBoard,
  kWorkerFault,
  kQuarantine,
  kCounters,
  kCaptures,

  // The pools come late, since memory goes back to them from wherever its last holder lets go.
  kRegionPool,
  kMemoryQuota,
  kAnswerPool,
  kConditionsSets,
  kConditionsCache,
  kConditionsMemory,
  kConditionsSpool,

  // Nothing is taken while this one is held.
  kMatrixElementCache,

  // The first two of these belong to the worker.
  kDeviceConditions,
  kGpuMeter,

  kSleep,
  kLog,
};

class LEVEE_THREAD_ANNOTATION(capability("mutex")) Mutex {
 public:
  explicit Mutex(LockRank rank) : bit_(uint64_t{1} << static_cast<int>(rank)) {}

  // Use MutexLock. These two have the names that std::condition_variable_any calls.
  void lock() LEVEE_THREAD_ANNOTATION(acquire_capability()) {
    if (kChecksOrder) NoteTaken();
    mutex_.lock();
  }
  void unlock() LEVEE_THREAD_ANNOTATION(release_capability()) {
    if (kChecksOrder) held_by_thread_ &= ~bit_;
    mutex_.unlock();
  }

#if defined(LEVEE_SANITIZED)
  static constexpr bool kChecksOrder = true;
#else
  static constexpr bool kChecksOrder = false;
#endif

 private:
  void NoteTaken() const {
    if (held_by_thread_ >= bit_) {
      std::fputs("a mutex was taken against the order of LockRank\n", stderr);
      std::abort();
    }
    held_by_thread_ |= bit_;
  }

  static inline thread_local uint64_t held_by_thread_ = 0;  // The mask has a bit for each rank.
  const uint64_t bit_;
  std::mutex mutex_;
};

// Holds a mutex to the end of its scope.
class LEVEE_THREAD_ANNOTATION(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) LEVEE_THREAD_ANNOTATION(acquire_capability(mutex)) : mutex_(mutex) { mutex.lock(); }
  ~MutexLock() LEVEE_THREAD_ANNOTATION(release_capability()) { mutex_.unlock(); }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;

 private:
  Mutex& mutex_;
};

// The waits take the Mutex itself. Mark a predicate that reads guarded fields with LEVEE_REQUIRES.
using ConditionVariable = std::condition_variable_any;

}  // namespace levee
