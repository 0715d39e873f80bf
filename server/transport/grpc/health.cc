#include "server/transport/grpc/health.h"

#include <set>
#include <stop_token>
#include <thread>
#include "common/mutex.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "proto/wire.h"
#include "server/admission/transfer_limits.h"
#include "server/transport/rpc/raw_service.h"

namespace levee::server {
namespace {

using Question = grpc::health::v1::HealthCheckRequest;
using Verdict = grpc::health::v1::HealthCheckResponse;

enum HealthMethod : uint8_t { kCheck, kWatch, kHealthMethods };

class WatchCall;

class Health final : public RpcProtocol {
 public:
  explicit Health(const WorkerBoard& board)
      : board_(board), watcher_([this](const std::stop_token& stop) { Follow(stop); }) {}

  void Register(grpc::ServerBuilder& builder) override { builder.RegisterService(&service); }
  void AcceptCalls(CallHost& host) override;
  void Stop() override { watcher_ = {}; }

  Verdict VerdictOn(const Question& question) const {
    Verdict verdict;
    verdict.set_status(board_.state() == EngineState::kReady ? Verdict::SERVING : Verdict::NOT_SERVING);
    if (!question.service().empty() && question.service() != wire::kServiceName)
      verdict.set_status(Verdict::SERVICE_UNKNOWN);
    return verdict;
  }

  RawService<grpc::health::v1::Health> service{kHealthMethods};
  Mutex mutex{LockRank::kHealthWatches};  // The mutex also guards the state of each watch.
  std::set<std::shared_ptr<WatchCall>> watches LEVEE_GUARDED_BY(mutex);

 private:
  void Follow(const std::stop_token& stop);

  const WorkerBoard& board_;
  std::jthread watcher_;
};

class CheckCall final : public SingleCall {
 public:
  CheckCall(CallHost& host, Health& health) : SingleCall(host), health_(health) {}

 private:
  void OnStart() override {
    std::make_shared<CheckCall>(host_, health_)->Accept(health_.service, kCheck);
    ReadRequest(kMaxControlBytes);
  }

  void OnRequest(grpc::ByteBuffer& message) override {
    Question question;
    if (!wire::Parse(message, question)) return Fail({Reason::kInvalid, "the message is not a HealthCheckRequest"});
    const Verdict verdict = health_.VerdictOn(question);
    if (verdict.status() == Verdict::SERVICE_UNKNOWN) return Fail({Reason::kNotFound, "service name unknown"});
    WriteAndFinish(wire::Serialise(verdict));
  }

  Health& health_;
};

// A watch that has begun ends only by being cancelled.
class WatchCall final : public Call {
 public:
  WatchCall(CallHost& host, Health& health) : Call(host), health_(health) {}

  // Sends the status if it has changed.
  void Update() LEVEE_EXCLUDES(health_.mutex) {
    const MutexLock lock(health_.mutex);
    const Verdict verdict = health_.VerdictOn(question_);
    if (writing_ || cancelled_ || verdict.status() == sent_) return;
    writing_ = true;
    sent_ = verdict.status();
    Write(wire::Serialise(verdict), [this](bool ok) {
      if (ok) OnWritten();
    });
  }

 private:
  std::shared_ptr<WatchCall> Self() { return std::static_pointer_cast<WatchCall>(shared_from_this()); }

  void OnStart() override {
    std::make_shared<WatchCall>(host_, health_)->Accept(health_.service, kWatch);
    ExpectMessage(kMaxControlBytes);
    Read(kMaxControlBytes);
  }

  void OnMessage(const Message& message) override {
    if (!message) return Finish(StatusOf(message.error()));
    if (*message == nullptr || !wire::Parse(**message, question_))
      return Finish(StatusOf({Reason::kInvalid, "the message is not a HealthCheckRequest"}));
    OutliveDrain();
    {
      const MutexLock lock(health_.mutex);
      if (!cancelled_) health_.watches.insert(Self());
    }
    Update();
  }

  void OnWritten() {
    {
      const MutexLock lock(health_.mutex);
      writing_ = false;
    }
    Update();
  }

  void OnCancel() override {
    const MutexLock lock(health_.mutex);
    cancelled_ = true;
    health_.watches.erase(Self());
  }

  Health& health_;
  Question question_;
  Verdict::ServingStatus sent_ LEVEE_GUARDED_BY(health_.mutex) = Verdict::UNKNOWN;
  bool writing_ LEVEE_GUARDED_BY(health_.mutex) = false;
  bool cancelled_ LEVEE_GUARDED_BY(health_.mutex) = false;
};

void Health::AcceptCalls(CallHost& host) {
  std::make_shared<CheckCall>(host, *this)->Accept(service, kCheck);
  std::make_shared<WatchCall>(host, *this)->Accept(service, kWatch);
}

void Health::Follow(const std::stop_token& stop) {
  const auto current_watches = [this] {
    const MutexLock lock(mutex);
    return watches;
  };
  uint64_t changes_seen = 0;
  // The round after the stop tells callers of a drain that took no time at all.
  for (bool more = true; more;) {
    more = board_.AwaitStateChange(changes_seen, stop);
    for (const std::shared_ptr<WatchCall>& watch : current_watches()) watch->Update();
  }
}

}  // namespace

std::unique_ptr<RpcProtocol> NewHealthProtocol(const WorkerBoard& board) { return std::make_unique<Health>(board); }

}  // namespace levee::server
