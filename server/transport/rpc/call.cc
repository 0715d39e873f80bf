#include "server/transport/rpc/call.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include "proto/wire.h"
#include "server/admission/transfer_limits.h"
#include "server/transport/messages.h"
#include "server/transport/rpc/unpack.h"

namespace levee::server {
namespace {

Caller CallerOf(const grpc::ServerContext& context) {
  Caller caller{context.peer()};
  const auto now = std::chrono::system_clock::now();
  if (context.deadline() < now + kLongestDeadline) caller.deadline = Clock::now() + (context.deadline() - now);
  return caller;
}

}  // namespace

Call::Call(CallHost& host, std::unique_ptr<grpc::ServerContext> context) : host_(host), context_(std::move(context)) {}

void* Call::StartTag() {
  void* done = Then([this, self = shared_from_this()](bool /*ok*/) {
    if (context().IsCancelled()) OnCancel();
  });
  context().AsyncNotifyWhenDone(done);
  return Then([this, self = shared_from_this(), done](bool arrived) {
    // gRPC never reports the end of a call that never began.
    if (!arrived) return delete static_cast<Continuation*>(done);
    caller_ = CallerOf(context());
    host_.BeginProgress(self);
    OnStart();
  });
}

void Call::CutIfStalled(Clock::time_point now) {
  const bool sending = now > read_deadline_.load();
  if ((!sending && now <= write_deadline_.load()) || cut_.exchange(true)) return;
  host_.engine().ReportStall(caller_, sending ? "sending" : "reading");
  context().TryCancel();
}

void Call::ExpectMessage(uint64_t max_bytes, Clock::time_point latest) {
  read_deadline_ = std::min(latest, TransferDeadline(max_bytes, config()));
}

void Call::Read(uint64_t max_bytes) {
  reading_ = true;
  const MessageMemory::Ticket ticket =
      host_.engine().messages().BeginRead(caller_.address, [this, self = shared_from_this()](Refusal refusal) {
        if (reading_.exchange(false)) OnMessage(Refused(std::move(refusal)));
      });
  stream_.Read(&message_,
               Then([this, self = shared_from_this(), ticket, max_bytes](bool ok) { OnRead(ok, ticket, max_bytes); }));
}

void Call::OnRead(bool ok, MessageMemory::Ticket ticket, uint64_t max_bytes) {
  MessageMemory& memory = host_.engine().messages();
  memory.EndRead(caller_.address, ticket, ok ? std::optional(message_.Length()) : std::nullopt);
  if (!reading_.exchange(false)) return message_.Clear();
  if (!ok) return OnMessage(nullptr);
  const Expected<void> unpacked = Unpack(message_, max_bytes, caller_, memory);
  if (unpacked) return OnMessage(&message_);
  message_.Clear();
  OnMessage(Refused(unpacked.error()));
}

void* Call::WriteTag(uint64_t bytes, Continuation next) {
  write_deadline_ = TransferDeadline(bytes, config());
  return Then([this, self = shared_from_this(), next = std::move(next)](bool ok) {
    write_deadline_ = kNever;
    if (next) next(ok);
  });
}

void Call::Write(const grpc::ByteBuffer& message, Continuation next) {
  stream_.Write(message, WriteTag(message.Length(), std::move(next)));
}

void Call::WriteAndFinish(const grpc::ByteBuffer& message) {
  stream_.WriteAndFinish(message, {}, grpc::Status::OK, WriteTag(message.Length(), nullptr));
}

void Call::Finish(const grpc::Status& status) { stream_.Finish(status, WriteTag(0, nullptr)); }

grpc::Status Call::StatusOf(const Refusal& refusal) {
  context().AddTrailingMetadata(wire::kRefusalTrailer, std::string(ReasonName(refusal.reason)));
  if (refusal.retry_after_ms > 0)
    context().AddTrailingMetadata(wire::kRetryTrailer, std::to_string(refusal.retry_after_ms));
  return {static_cast<grpc::StatusCode>(CodeOf(refusal.reason)), refusal.message};
}

void SingleCall::ReadRequest(uint64_t max_bytes, bool brings_events) {
  brings_events_ = brings_events;
  ExpectMessage(max_bytes);
  Read(max_bytes);
}

void SingleCall::OnMessage(const Message& message) {
  ExpectNoMessage();
  if (message && *message != nullptr) return OnRequest(**message);
  // gRPC does not say whether the caller gave up, was cut off or was shed.
  const Refusal refusal = message ? Refusal{Reason::kCancelled, "the call ended without a request"} : message.error();
  if (brings_events_) host_.engine().Reject("", refusal);
  Fail(refusal);
}

// In Submit and OnCancel, `pending` is declared before the lock, so that the request is cancelled after unlocking.
void SingleCall::Submit(Expected<Reservation> reservation,
                        std::function<void(const std::shared_ptr<const Reply>&)> respond) {
  if (!reservation) return Fail(reservation.error());
  PendingRequest pending = host_.Submit(
      std::move(*reservation), [this, self = shared_from_this(), respond = std::move(respond)](const Answer& answer) {
        answer ? respond(*answer) : Fail(answer.error());
      });
  const MutexLock lock(mutex_);
  if (!cancelled_) pending_ = std::move(pending);
}

void SingleCall::OnCancel() {
  PendingRequest pending;
  const MutexLock lock(mutex_);
  cancelled_ = true;
  pending = std::move(pending_);
}

bool SingleCall::cancelled() {
  const MutexLock lock(mutex_);
  return cancelled_;
}

}  // namespace levee::server
