// This file has what all calls on gRPC's completion queue have in common, whichever protocol they speak.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <atomic>
#include <memory>
#include "common/mutex.h"
#include "server/transport/rpc/call_host.h"
#include "server/transport/rpc/tuning.h"

namespace levee::server {

// Every call is served as a stream of raw messages, so that the server decides when and how far each is read.
using RawStream = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

// A call is kept alive by its pending operations and its unanswered requests. This class applies the engine's limits on
// the size and the time of each message, for all protocols.
class Call : public CallInProgress, public std::enable_shared_from_this<Call> {
 public:
  explicit Call(CallHost& host, std::unique_ptr<grpc::ServerContext> context = std::make_unique<grpc::ServerContext>());
  ~Call() override { host_.EndProgress(this); }

  // Asks gRPC for the next call of a RawService's method.
  template <class Service>
  void Accept(Service& service, int method) {
    service.RequestCall(method, context(), stream_, *host_.queue(), StartTag());
  }

  void CutIfStalled(Clock::time_point now) final;

 protected:
  // A Message is null if the caller sends no more. The receiver may use the buffer until the next Read.
  using Message = Expected<grpc::ByteBuffer*>;

  // Returns the tag with which to ask gRPC for a call. It leads to OnStart, unless the server shuts down first.
  void* StartTag();
  virtual void OnStart() = 0;
  // Runs when the caller is gone or the deadline has passed, possibly before or beside any other method.
  virtual void OnCancel() {}
  // From now on, a server that drains does not wait for this call.
  void OutliveDrain() { host_.EndProgress(this); }

  // Leads to one call of OnMessage. After a refusal, nothing more can be read.
  void Read(uint64_t max_bytes);
  virtual void OnMessage(const Message& message) = 0;
  // The call is cut off unless it has a message of that size in the time allowed for it, and by `latest`.
  void ExpectMessage(uint64_t max_bytes, Clock::time_point latest = kNever);
  void ExpectNoMessage() { read_deadline_ = kNever; }

  // Only one of these three operations may be pending at a time.
  void Write(const grpc::ByteBuffer& message, Continuation next);
  void WriteAndFinish(const grpc::ByteBuffer& message);
  void Finish(const grpc::Status& status);
  // Converts a refusal, and sets the trailers that mark it as coming from Levee and say when to try again.
  grpc::Status StatusOf(const Refusal& refusal);

  grpc::ServerContext& context() const { return *context_; }
  RawStream& stream() { return stream_; }
  const Caller& caller() const { return caller_; }
  const Config& config() const { return host_.engine().config(); }
  uint64_t max_message_bytes() const { return FromMib(config().max_message_mib); }

  CallHost& host_;

 private:
  // Counts the call from before gRPC's objects are made until after they are gone, when the server may go too.
  struct Counted {
    explicit Counted(CallHost& call_host) : host(call_host) { host.AddCall(); }
    ~Counted() { host.RemoveCall(); }
    CallHost& host;
  };

  void OnRead(bool ok, MessageMemory::Ticket ticket, uint64_t max_bytes);
  void* WriteTag(uint64_t bytes, Continuation next);

  const Counted counted_{host_};
  const std::unique_ptr<grpc::ServerContext> context_;
  RawStream stream_{context_.get()};
  Caller caller_;  // The caller is set before OnStart.
  grpc::ByteBuffer message_;

  std::atomic<bool> reading_ = false;  // Whoever clears this flag calls OnMessage: the read's end, or a refusal.
  std::atomic<Clock::time_point> read_deadline_ = kNever;
  std::atomic<Clock::time_point> write_deadline_ = kNever;
  std::atomic<bool> cut_ = false;
};

// A SingleCall is a call whose caller sends one message.
class SingleCall : public Call {
 public:
  using Call::Call;

 protected:
  // Leads to OnRequest, or else ends the call. With `brings_events`, the engine counts the refusal.
  void ReadRequest(uint64_t max_bytes, bool brings_events = false);
  virtual void OnRequest(grpc::ByteBuffer& message) = 0;

  // Fail and Submit each end the call.
  void Fail(const Refusal& refusal) { Finish(StatusOf(refusal)); }
  void Submit(Expected<Reservation> reservation, std::function<void(const std::shared_ptr<const Reply>&)> respond)
      LEVEE_EXCLUDES(mutex_);

  bool cancelled() LEVEE_EXCLUDES(mutex_);

 private:
  void OnMessage(const Message& message) final;
  void OnCancel() final;

  bool brings_events_ = false;

  Mutex mutex_{LockRank::kCall};
  PendingRequest pending_ LEVEE_GUARDED_BY(mutex_);
  bool cancelled_ LEVEE_GUARDED_BY(mutex_) = false;
};

}  // namespace levee::server
