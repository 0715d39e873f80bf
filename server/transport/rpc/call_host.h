#pragma once

#include <grpcpp/completion_queue.h>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>
#include "common/mutex.h"
#include "server/engine/engine.h"
#include "server/transport/rpc/pollers.h"

namespace levee::server {

class CallInProgress {
 public:
  virtual ~CallInProgress() = default;

  // Ends the call as soon as all that it brought is answered.
  virtual void Drain() {}
  // Cancels the call if its caller has kept it waiting in the middle of a message.
  virtual void CutIfStalled(Clock::time_point now) = 0;
};

// A CallHost holds what the calls of one server share. Any thread may use it.
class CallHost {
 public:
  CallHost(Engine& engine, grpc::ServerCompletionQueue& queue, Pollers& pollers)
      : engine_(engine), queue_(queue), pollers_(pollers) {}

  Engine& engine() const { return engine_; }
  grpc::ServerCompletionQueue* queue() const { return &queue_; }

  // Works as Engine::Admit does, and also wakes more polling threads if the request is large or not alone.
  Expected<Reservation> Admit(const Caller& caller, const RequestSpec& spec);
  // Wakes more polling threads, for work that copies much.
  void WakeAll() { pollers_.Wake(SIZE_MAX); }
  // Works as Engine::Submit does, but a polling thread calls `send`, unless the answer is small or the engine idle.
  // Sending takes long, since gRPC writes to the socket at once, and the thread that brings an answer has a lane to
  // feed.
  [[nodiscard]] PendingRequest Submit(Reservation reservation, AnswerCallback send);

  // A call is counted from before gRPC is asked for it until it is destroyed. It is in progress from OnStart on.
  void AddCall() LEVEE_EXCLUDES(mutex_);
  void RemoveCall() LEVEE_EXCLUDES(mutex_);
  void BeginProgress(const std::shared_ptr<CallInProgress>& call) LEVEE_EXCLUDES(mutex_);
  void EndProgress(const CallInProgress* call) LEVEE_EXCLUDES(mutex_);

  // Drain and AwaitQuiet work as Transport describes.
  void Drain();
  void AwaitQuiet(Clock::time_point deadline) LEVEE_EXCLUDES(mutex_);
  void CutStalledCalls();
  // Returns when not even a call that waits for a caller is left, which needs the server to be shut down.
  void AwaitEnd() LEVEE_EXCLUDES(mutex_);

 private:
  std::vector<std::shared_ptr<CallInProgress>> InProgress() LEVEE_EXCLUDES(mutex_);

  Engine& engine_;
  grpc::ServerCompletionQueue& queue_;
  Pollers& pollers_;

  Mutex mutex_{LockRank::kCallList};
  ConditionVariable call_ended_;
  size_t calls_ LEVEE_GUARDED_BY(mutex_) = 0;
  std::unordered_map<const CallInProgress*, std::weak_ptr<CallInProgress>> in_progress_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace levee::server
