// What all calls on gRPC's completion queue have in common, whichever protocol they speak.
#pragma once

#include <grpcpp/server_context.h>
#include <atomic>
#include <memory>
#include <unordered_map>
#include <vector>
#include "common/mutex.h"
#include "server/engine/engine.h"
#include "server/transport/rpc/pollers.h"

namespace levee::server {

class Call;

Caller CallerOf(const grpc::ServerContext& context);
// Also sets the trailers that mark it as the server's own word, and that give the hint when to try again.
grpc::Status StatusOf(const Refusal& refusal, grpc::ServerContext& context);

// What the calls of one server share. Any thread may call it.
class CallHost {
 public:
  CallHost(Engine& engine, grpc::ServerCompletionQueue& queue, Pollers& pollers)
      : engine_(engine), queue_(queue), pollers_(pollers) {}

  Engine& engine() const { return engine_; }
  grpc::ServerCompletionQueue* queue() const { return &queue_; }

  // As Engine::Admit, but it also wakes more polling threads if the request is large or not alone.
  Expected<Reservation> Admit(const Caller& caller, const RequestSpec& spec);
  // As Engine::Submit, but a polling thread calls `send`, unless the answer is small or the engine idle. Sending takes
  // long, since gRPC writes to the socket at once, and the thread that brings an answer has a lane to feed.
  [[nodiscard]] PendingRequest Submit(Reservation reservation, AnswerCallback send);

  // Transport describes these two.
  void Drain();
  void AwaitQuiet(Clock::time_point deadline) LEVEE_EXCLUDES(mutex_);
  void CutStalledCalls();
  // Returns when not even a call that waits for a caller is left, which needs the server to be shut down.
  void AwaitEnd() LEVEE_EXCLUDES(mutex_);

 private:
  friend class Call;

  std::vector<std::shared_ptr<Call>> InProgress() LEVEE_EXCLUDES(mutex_);

  Engine& engine_;
  grpc::ServerCompletionQueue& queue_;
  Pollers& pollers_;

  Mutex mutex_{LockRank::kCallList};
  ConditionVariable call_ended_;
  size_t calls_ LEVEE_GUARDED_BY(mutex_) = 0;
  std::unordered_map<const Call*, std::weak_ptr<Call>> in_progress_ LEVEE_GUARDED_BY(mutex_);
};

// A call is kept alive by its pending operations and its unanswered requests.
class Call : public std::enable_shared_from_this<Call> {
 public:
  explicit Call(CallHost& host, std::unique_ptr<grpc::ServerContext> context = std::make_unique<grpc::ServerContext>());
  virtual ~Call();

  virtual void Drain() {}
  // Cancels the call if its caller has kept it waiting in the middle of a message.
  void CutIfStalled(Clock::time_point now);

 protected:
  // The tag with which to ask gRPC for a call. It leads to OnStart, unless the server shuts down first. A server
  // that drains waits only for calls that are `awaited`.
  void* StartTag(bool awaited = true);
  virtual void OnStart() = 0;
  // The caller is gone, or the deadline has passed. This may come before or beside anything else.
  virtual void OnCancel() = 0;

  grpc::ServerContext& context() const { return *context_; }
  const Config& config() const { return host_.engine().config(); }

  CallHost& host_;
  std::atomic<Clock::time_point> read_deadline_ = kNever;
  std::atomic<Clock::time_point> write_deadline_ = kNever;

 private:
  std::unique_ptr<grpc::ServerContext> context_;
  std::atomic<bool> cut_ = false;
};

// A call that brings one request.
class SingleCall : public Call {
 public:
  using Call::Call;

 protected:
  // Leads to one call of Respond, with the answer or the refusal.
  void Submit(Expected<Reservation> reservation) LEVEE_EXCLUDES(mutex_);
  virtual void Respond(const Answer& answer) = 0;
  // The tag of the call's last operation.
  void* EndTag();
  bool cancelled() LEVEE_EXCLUDES(mutex_);

 private:
  void OnCancel() final;

  Mutex mutex_{LockRank::kCall};
  PendingRequest pending_ LEVEE_GUARDED_BY(mutex_);
  bool cancelled_ LEVEE_GUARDED_BY(mutex_) = false;
};

}  // namespace levee::server
