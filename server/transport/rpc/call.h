// What unary and streaming calls that bring events have in common.
#pragma once

#include <grpcpp/server_context.h>

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "proto/wire.h"
#include "server/transport/grpc/service.h"
#include "server/transport/rpc/pollers.h"

namespace grpc {
class AsyncGenericService;
}
namespace levee::triton {
class Repository;
}

namespace levee::server {

class Call;

// What the calls of one server share.
class CallHost {
 public:
  CallHost(Engine& host_engine, Service& host_service, grpc::AsyncGenericService& host_other_calls,
           triton::Repository& host_repository, grpc::ServerCompletionQueue& host_queue, Pollers& pollers)
      : engine(host_engine),
        service(host_service),
        other_calls(host_other_calls),
        repository(host_repository),
        queue(host_queue),
        pollers_(pollers) {}

  // As Engine::Admit. It rouses more threads if the request is large or not alone.
  RequestPtr Admit(const RequestSpec& spec);

  // Ends each call as soon as all that it brought is answered.
  void Drain();
  bool draining() const { return draining_; }
  void CutStalledCalls();
  // Returns when no call is in progress, or at the deadline.
  void AwaitQuiet(Clock::time_point deadline);
  // Returns when none is left even that waits for a caller, which needs the server to be shut down.
  void AwaitEnd();

  // Has a polling thread call `send`, unless the answer is small or the engine idle. Sending is dear, since gRPC writes
  // to the socket at once, and the thread that brings an answer is a lane's.
  AnswerCallback OffLane(AnswerCallback send);

  Engine& engine;
  Service& service;
  grpc::AsyncGenericService& other_calls;
  triton::Repository& repository;
  grpc::ServerCompletionQueue& queue;

 private:
  friend class Call;

  std::vector<std::shared_ptr<Call>> InProgress();

  Pollers& pollers_;
  std::atomic<bool> draining_ = false;
  std::mutex mutex_;
  std::condition_variable call_ended_;
  size_t calls_ = 0;
  std::unordered_map<const Call*, std::weak_ptr<Call>> in_progress_;
};

// It is kept alive by its pending operations and its unanswered requests.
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
  // The engine's view of a request on this call. Throws Refusal, which it has counted.
  RequestSpec SpecFor(const v1::ProcessRequest& head) const;
  // With the call's deadline, or the timeout if that is not 0 and ends sooner.
  void AddCaller(RequestSpec& spec, uint64_t timeout_us) const;
  // For what a message holds beside its bulk bytes. Throws Refusal.
  void CheckHeadSize(uint64_t bytes) const;
  // By when the caller has to have sent or read so many bytes.
  Clock::time_point TransferDeadline(uint64_t bytes) const;
  // Takes a message apart, and empties it. Throws Refusal, which it has counted.
  wire::Data Decode(grpc::ByteBuffer& message, v1::ProcessRequest& head) const;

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
  void Submit(const RequestPtr& request);
  virtual void Respond(const Answer& answer) = 0;
  // The tag of the call's last operation.
  void* EndTag();
  bool cancelled();

 private:
  void OnCancel() final;

  std::mutex mutex_;
  std::weak_ptr<Request> request_;
  bool cancelled_ = false;
};

// Each makes room for one more call to arrive. A call that arrives does so again.
void AcceptUnaryCall(CallHost& host);
void AcceptStreamCall(CallHost& host);
void AcceptTritonCall(CallHost& host);

}  // namespace levee::server
