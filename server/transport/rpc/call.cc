#include "server/transport/rpc/call.h"

#include <grpcpp/alarm.h>
#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include "proto/wire.h"
#include "server/transport/messages.h"
#include "server/transport/rpc/tuning.h"

namespace levee::server {
namespace {

// Copying more would keep another caller waiting for half a millisecond.
constexpr uint64_t kLoneThreadBytes = 4 << 20;
// Fewer small requests than this are served faster by two threads than by a thread each, which keep waking each other.
constexpr uint64_t kManyRequests = 8;
// Sending so little takes no longer than waking another thread for it.
constexpr uint64_t kCheapReplyBytes = 16 << 10;

}  // namespace

Caller CallerOf(const grpc::ServerContext& context) {
  Caller caller{context.peer()};
  const auto now = std::chrono::system_clock::now();
  if (context.deadline() < now + kLongestDeadline) caller.deadline = Clock::now() + (context.deadline() - now);
  return caller;
}

grpc::Status StatusOf(const Refusal& refusal, grpc::ServerContext& context) {
  context.AddTrailingMetadata(wire::kRefusalTrailer, std::string(ReasonName(refusal.reason)));
  if (refusal.retry_after_ms > 0)
    context.AddTrailingMetadata(wire::kRetryTrailer, std::to_string(refusal.retry_after_ms));
  return {static_cast<grpc::StatusCode>(CodeOf(refusal.reason)), refusal.message};
}

Expected<Reservation> CallHost::Admit(const Caller& caller, const RequestSpec& spec) {
  const uint64_t others = engine_.unanswered();
  pollers_.Wake(spec.region_key || others >= kManyRequests ? others : std::min<uint64_t>(others, 1));
  Expected<Reservation> reservation = engine_.Admit(caller, spec);
  const uint64_t to_copy = reservation && !spec.region_key ? reservation->data_bytes() : 0;
  if (to_copy > (others == 0 ? kLoneThreadBytes : kSmallRequestBytes)) pollers_.Wake(SIZE_MAX);
  return reservation;
}

PendingRequest CallHost::Submit(Reservation reservation, AnswerCallback send) {
  return engine_.Submit(std::move(reservation), [this, send = std::move(send)](const Answer& answer) {
    if (!answer || (*answer)->size <= kCheapReplyBytes || engine_.unanswered() == 0) return send(answer);
    const auto alarm = std::make_shared<grpc::Alarm>();
    alarm->Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), Then([alarm, send, answer](bool /*ok*/) { send(answer); }));
  });
}

std::vector<std::shared_ptr<Call>> CallHost::InProgress() {
  std::vector<std::shared_ptr<Call>> calls;
  const MutexLock lock(mutex_);
  for (const auto& [key, weak] : in_progress_) {
    if (std::shared_ptr<Call> call = weak.lock()) calls.push_back(std::move(call));
  }
  return calls;
}

void CallHost::Drain() {
  for (const std::shared_ptr<Call>& call : InProgress()) call->Drain();
}

void CallHost::CutStalledCalls() {
  const auto now = Clock::now();
  for (const std::shared_ptr<Call>& call : InProgress()) call->CutIfStalled(now);
}

void CallHost::AwaitQuiet(Clock::time_point deadline) {
  const MutexLock lock(mutex_);
  call_ended_.wait_until(mutex_, deadline, [this]() LEVEE_REQUIRES(mutex_) { return in_progress_.empty(); });
}

void CallHost::AwaitEnd() {
  const MutexLock lock(mutex_);
  call_ended_.wait(mutex_, [this]() LEVEE_REQUIRES(mutex_) { return calls_ == 0; });
}

Call::Call(CallHost& host, std::unique_ptr<grpc::ServerContext> context) : host_(host), context_(std::move(context)) {
  const MutexLock lock(host_.mutex_);
  ++host_.calls_;
}

Call::~Call() {
  context_.reset();  // The server and its queue may go as soon as the count is 0.
  const MutexLock lock(host_.mutex_);
  --host_.calls_;
  host_.in_progress_.erase(this);
  if (host_.in_progress_.empty()) host_.call_ended_.notify_all();
}

void* Call::StartTag(bool awaited) {
  void* done = Then([this, self = shared_from_this()](bool /*ok*/) {
    if (context().IsCancelled()) OnCancel();
  });
  context().AsyncNotifyWhenDone(done);
  return Then([this, self = shared_from_this(), done, awaited](bool arrived) {
    // gRPC never reports the end of a call that never began.
    if (!arrived) return delete static_cast<Continuation*>(done);
    if (awaited) {
      const MutexLock lock(host_.mutex_);
      host_.in_progress_.emplace(this, self);
    }
    OnStart();
  });
}

void Call::CutIfStalled(Clock::time_point now) {
  const bool sending = now > read_deadline_.load();
  if ((!sending && now <= write_deadline_.load()) || cut_.exchange(true)) return;
  host_.engine().ReportStall(CallerOf(context()), sending ? "sending" : "reading");
  context().TryCancel();
}

// In these two, `pending` is declared before the lock, so that the request is cancelled after unlocking.
void SingleCall::Submit(Expected<Reservation> reservation) {
  if (!reservation) return Respond(Refused(reservation.error()));
  PendingRequest pending = host_.Submit(std::move(*reservation),
                                        [this, self = shared_from_this()](const Answer& answer) { Respond(answer); });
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

void* SingleCall::EndTag() {
  return Then([this, self = shared_from_this()](bool /*ok*/) { write_deadline_ = kNever; });
}

}  // namespace levee::server
