#include "server/transport/rpc/call_host.h"

#include <grpcpp/alarm.h>
#include <algorithm>
#include <utility>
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

Expected<Reservation> CallHost::Admit(const Caller& caller, const RequestSpec& spec) {
  const uint64_t others = engine_.unanswered();
  pollers_.Wake(spec.region_key || others >= kManyRequests ? others : std::min<uint64_t>(others, 1));
  Expected<Reservation> reservation = engine_.Admit(caller, spec);
  const uint64_t to_copy = reservation && !spec.region_key ? reservation->data_bytes() : 0;
  if (to_copy > (others == 0 ? kLoneThreadBytes : kSmallRequestBytes)) WakeAll();
  return reservation;
}

PendingRequest CallHost::Submit(Reservation reservation, AnswerCallback send) {
  return engine_.Submit(std::move(reservation), [this, send = std::move(send)](const Answer& answer) {
    if (!answer || (*answer)->size <= kCheapReplyBytes || engine_.unanswered() == 0) return send(answer);
    const auto alarm = std::make_shared<grpc::Alarm>();
    alarm->Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), Then([alarm, send, answer](bool /*ok*/) { send(answer); }));
  });
}

void CallHost::AddCall() {
  const MutexLock lock(mutex_);
  ++calls_;
}

void CallHost::RemoveCall() {
  const MutexLock lock(mutex_);
  if (--calls_ == 0) call_ended_.notify_all();
}

void CallHost::BeginProgress(const std::shared_ptr<CallInProgress>& call) {
  const MutexLock lock(mutex_);
  in_progress_.emplace(call.get(), call);
}

void CallHost::EndProgress(const CallInProgress* call) {
  const MutexLock lock(mutex_);
  if (in_progress_.erase(call) > 0 && in_progress_.empty()) call_ended_.notify_all();
}

std::vector<std::shared_ptr<CallInProgress>> CallHost::InProgress() {
  std::vector<std::shared_ptr<CallInProgress>> calls;
  const MutexLock lock(mutex_);
  for (const auto& [key, weak] : in_progress_) {
    if (std::shared_ptr<CallInProgress> call = weak.lock()) calls.push_back(std::move(call));
  }
  return calls;
}

void CallHost::Drain() {
  for (const std::shared_ptr<CallInProgress>& call : InProgress()) call->Drain();
}

void CallHost::CutStalledCalls() {
  const auto now = Clock::now();
  for (const std::shared_ptr<CallInProgress>& call : InProgress()) call->CutIfStalled(now);
}

void CallHost::AwaitQuiet(Clock::time_point deadline) {
  const MutexLock lock(mutex_);
  call_ended_.wait_until(mutex_, deadline, [this]() LEVEE_REQUIRES(mutex_) { return in_progress_.empty(); });
}

void CallHost::AwaitEnd() {
  const MutexLock lock(mutex_);
  call_ended_.wait(mutex_, [this]() LEVEE_REQUIRES(mutex_) { return calls_ == 0; });
}

}  // namespace levee::server
