#include "server/transport/grpc/health.h"

#include <set>
#include <stop_token>
#include <thread>
#include "common/mutex.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "proto/wire.h"
#include "server/transport/rpc/tuning.h"

namespace levee::server {
namespace {

using Question = grpc::health::v1::HealthCheckRequest;
using Verdict = grpc::health::v1::HealthCheckResponse;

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

  grpc::health::v1::Health::AsyncService service;
  Mutex mutex{LockRank::kHealthWatches};  // It also guards the state of each watch.
  std::set<std::shared_ptr<WatchCall>> watches LEVEE_GUARDED_BY(mutex);

 private:
  void Follow(const std::stop_token& stop);

  const WorkerBoard& board_;
  std::jthread watcher_;
};

class CheckCall final : public Call {
 public:
  CheckCall(CallHost& host, Health& health) : Call(host), health_(health) {}

  void Accept() {
    health_.service.RequestCheck(&context(), &question_, &responder_, host_.queue(), host_.queue(), StartTag());
  }

 private:
  void OnStart() override {
    std::make_shared<CheckCall>(host_, health_)->Accept();
    const Verdict verdict = health_.VerdictOn(question_);
    void* tag = Then([self = shared_from_this()](bool /*ok*/) {});
    if (verdict.status() == Verdict::SERVICE_UNKNOWN)
      return responder_.FinishWithError({grpc::StatusCode::NOT_FOUND, "service name unknown"}, tag);
    responder_.Finish(verdict, grpc::Status::OK, tag);
  }
  void OnCancel() override {}

  Health& health_;
  Question question_;
  grpc::ServerAsyncResponseWriter<Verdict> responder_{&context()};
};

// It ends only by being cancelled.
class WatchCall final : public Call {
 public:
  WatchCall(CallHost& host, Health& health) : Call(host), health_(health) {}

  void Accept() {
    health_.service.RequestWatch(&context(), &question_, &writer_, host_.queue(), host_.queue(),
                                 StartTag(/*awaited=*/false));
  }

  // Sends the status if it has changed.
  void Update() LEVEE_EXCLUDES(health_.mutex) {
    const MutexLock lock(health_.mutex);
    const Verdict verdict = health_.VerdictOn(question_);
    if (writing_ || cancelled_ || verdict.status() == sent_) return;
    writing_ = true;
    sent_ = verdict.status();
    writer_.Write(verdict, Then([this, self = shared_from_this()](bool ok) {
                    if (ok) OnWritten();
                  }));
  }

 private:
  std::shared_ptr<WatchCall> Self() { return std::static_pointer_cast<WatchCall>(shared_from_this()); }

  void OnStart() override {
    std::make_shared<WatchCall>(host_, health_)->Accept();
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
  grpc::ServerAsyncWriter<Verdict> writer_{&context()};
  Verdict::ServingStatus sent_ LEVEE_GUARDED_BY(health_.mutex) = Verdict::UNKNOWN;
  bool writing_ LEVEE_GUARDED_BY(health_.mutex) = false;
  bool cancelled_ LEVEE_GUARDED_BY(health_.mutex) = false;
};

void Health::AcceptCalls(CallHost& host) {
  std::make_shared<CheckCall>(host, *this)->Accept();
  std::make_shared<WatchCall>(host, *this)->Accept();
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
