#include "server/transport/rpc/call.h"

#include <grpcpp/alarm.h>

#include "server/base/log.h"
#include "server/transport/messages.h"
#include "server/transport/rpc/tuning.h"

namespace levee::server {
namespace {

// A caller slower than this holds memory for too long, even if it never quite stops.
constexpr uint64_t kLeastBytesPerMillisecond = 1000;
// Longer deadlines are taken as none, which also keeps the clocks' arithmetic in range.
constexpr std::chrono::microseconds kLongestDeadline = std::chrono::hours(24 * 365);
// Parsed, a message can take thirty times its size, so what is parsed has a limit of its own.
constexpr uint64_t kHeadBytes = 256 << 10;
constexpr uint64_t kHeadBytesPerEvent = 32;
// Copying more would keep another caller waiting for half a millisecond.
constexpr uint64_t kLoneThreadBytes = 4 << 20;
// Fewer small requests than this are served faster by two threads than by a thread each, which keep waking each other.
constexpr uint64_t kCrowd = 8;
// Sending so little takes no longer than waking another thread for it.
constexpr uint64_t kCheapReplyBytes = 16 << 10;

class UnaryCall final : public SingleCall {
 public:
  using SingleCall::SingleCall;

  void Accept() {
    host_.service.RequestProcess(&context(), &message_, &responder_, &host_.queue, &host_.queue, StartTag());
  }

 private:
  void OnStart() override {
    AcceptUnaryCall(host_);
    RequestPtr request;
    try {
      request = Admit();
    } catch (const Refusal& refusal) {
      return Respond(refusal);
    }
    Submit(request);
  }

  RequestPtr Admit() {
    v1::ProcessRequest head;
    const wire::Data data = Decode(message_, head);
    if (head.more()) {
      host_.engine.CountRefusal(head.pipeline(), Reason::kInvalid);
      throw Refusal(Reason::kInvalid, "a request in chunks needs ProcessStream");
    }
    id_ = head.id();
    RequestSpec spec = SpecFor(head);
    spec.data_bytes = data.size;
    spec.max_response_bytes = MaxUnaryDataBytes(host_.engine.config());
    RequestPtr request = host_.Admit(spec);
    for (const wire::Bytes piece : data.pieces) request->Write(piece);
    return request;
  }

  void Respond(const Answer& answer) override {
    void* tag = EndTag();
    if (const auto* refusal = std::get_if<Refusal>(&answer))
      return responder_.FinishWithError(StatusOf(*refusal, context()), tag);
    const auto& reply = std::get<std::shared_ptr<const Reply>>(answer);
    v1::ProcessResponse head = HeadOf(*reply);
    head.set_id(id_);
    write_deadline_ = TransferDeadline(reply->size);
    responder_.Finish(wire::Encode(head, {wire::Lend(reply->bytes(), reply)}), grpc::Status::OK, tag);
  }

  grpc::ByteBuffer message_;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context()};
  uint64_t id_ = 0;
};

}  // namespace

void AcceptUnaryCall(CallHost& host) { std::make_shared<UnaryCall>(host)->Accept(); }

void SingleCall::Submit(const RequestPtr& request) {
  host_.engine.Submit(request,
                      host_.OffLane([this, self = shared_from_this()](const Answer& answer) { Respond(answer); }));
  std::unique_lock lock(mutex_);
  request_ = request;
  if (!cancelled_) return;
  lock.unlock();
  host_.engine.Cancel(request);
}

void SingleCall::OnCancel() {
  std::unique_lock lock(mutex_);
  cancelled_ = true;
  const RequestPtr request = request_.lock();
  lock.unlock();
  if (request) host_.engine.Cancel(request);
}

bool SingleCall::cancelled() {
  const std::lock_guard lock(mutex_);
  return cancelled_;
}

void* SingleCall::EndTag() {
  return Then([this, self = shared_from_this()](bool /*ok*/) { write_deadline_ = kNever; });
}

Call::Call(CallHost& host, std::unique_ptr<grpc::ServerContext> context) : host_(host), context_(std::move(context)) {
  const std::lock_guard lock(host_.mutex_);
  ++host_.calls_;
}

Call::~Call() {
  context_.reset();  // The server and its queue may go as soon as the count is 0.
  const std::lock_guard lock(host_.mutex_);
  --host_.calls_;
  host_.in_progress_.erase(this);
  host_.call_ended_.notify_all();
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
      const std::lock_guard lock(host_.mutex_);
      host_.in_progress_.emplace(this, self);
    }
    OnStart();
  });
}

RequestSpec Call::SpecFor(const v1::ProcessRequest& head) const try {
  RequestSpec spec = SpecOf(head);
  AddCaller(spec, head.timeout_us());
  if (head.has_region()) {
    host_.service.RequireLocal(context());
    spec.loan = host_.engine.regions().Find(head.region().key());
    spec.caller = spec.loan->caller;
  }
  return spec;
} catch (const Refusal& refusal) {
  host_.engine.CountRefusal(head.pipeline(), refusal.reason());
  throw;
}

void Call::AddCaller(RequestSpec& spec, uint64_t timeout_us) const {
  spec.caller = context().peer();
  const auto now = std::chrono::system_clock::now();
  if (context().deadline() < now + kLongestDeadline) spec.deadline = Clock::now() + (context().deadline() - now);
  if (timeout_us > 0 && std::cmp_less(timeout_us, kLongestDeadline.count())) {
    spec.deadline = std::min(spec.deadline, Clock::now() + std::chrono::microseconds(static_cast<int64_t>(timeout_us)));
  }
}

void Call::CheckHeadSize(uint64_t bytes) const {
  const uint32_t events = host_.engine.config().max_request_events;
  if (const uint64_t limit = kHeadBytes + events * kHeadBytesPerEvent; bytes > limit) {
    throw TooLarge("the request, without its data,", bytes, "bytes", limit,
                   "send " + std::to_string(events) + " events at most");
  }
}

Clock::time_point Call::TransferDeadline(uint64_t bytes) const {
  return Clock::now() + Milliseconds(host_.engine.config().stall_timeout_ms + bytes / kLeastBytesPerMillisecond);
}

wire::Data Call::Decode(grpc::ByteBuffer& message, v1::ProcessRequest& head) const try {
  std::string serialised;
  std::optional<wire::Data> data = wire::Split(message, serialised);
  message.Clear();
  CheckHeadSize(serialised.size());
  if (data && head.ParseFromString(serialised)) return std::move(*data);
  throw Refusal(Reason::kInvalid, "the message is not a ProcessRequest of levee.v1");
} catch (const Refusal& refusal) {
  host_.engine.CountRefusal("", refusal.reason());
  throw;
}

void Call::CutIfStalled(Clock::time_point now) {
  const bool sending = now > read_deadline_.load();
  if ((!sending && now <= write_deadline_.load()) || cut_.exchange(true)) return;
  Log(Level::kWarning, "caller_stalled", {{"caller", context().peer()}, {"while", sending ? "sending" : "reading"}});
  host_.engine.CountStalledCall();
  context().TryCancel();
}

std::vector<std::shared_ptr<Call>> CallHost::InProgress() {
  std::vector<std::shared_ptr<Call>> calls;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, weak] : in_progress_) {
    if (std::shared_ptr<Call> call = weak.lock()) calls.push_back(std::move(call));
  }
  return calls;
}

RequestPtr CallHost::Admit(const RequestSpec& spec) {
  const uint64_t others = engine.unanswered();
  pollers_.Rouse(spec.loan || others >= kCrowd ? others : std::min<uint64_t>(others, 1));
  RequestPtr request = engine.Admit(spec);
  if (!spec.loan && request->data_bytes > (others == 0 ? kLoneThreadBytes : kSmallRequestBytes))
    pollers_.Rouse(SIZE_MAX);
  return request;
}

AnswerCallback CallHost::OffLane(AnswerCallback send) {
  return [this, send = std::move(send)](const Answer& answer) {
    const auto* reply = std::get_if<std::shared_ptr<const Reply>>(&answer);
    if (reply == nullptr || (*reply)->size <= kCheapReplyBytes || engine.idle()) return send(answer);
    const auto alarm = std::make_shared<grpc::Alarm>();
    alarm->Set(&queue, gpr_inf_past(GPR_CLOCK_MONOTONIC), Then([alarm, send, answer](bool /*ok*/) { send(answer); }));
  };
}

void CallHost::Drain() {
  draining_ = true;
  for (const std::shared_ptr<Call>& call : InProgress()) call->Drain();
}

void CallHost::CutStalledCalls() {
  const auto now = Clock::now();
  for (const std::shared_ptr<Call>& call : InProgress()) call->CutIfStalled(now);
}

void CallHost::AwaitQuiet(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  call_ended_.wait_until(lock, deadline, [this] { return in_progress_.empty(); });
}

void CallHost::AwaitEnd() {
  std::unique_lock lock(mutex_);
  call_ended_.wait(lock, [this] { return calls_ == 0; });
}

}  // namespace levee::server
