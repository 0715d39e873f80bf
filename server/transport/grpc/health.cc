#include "server/transport/grpc/health.h"

#include <google/protobuf/wrappers.pb.h>

#include "server/transport/rpc/call.h"
#include "server/transport/rpc/tuning.h"

namespace levee::server {
namespace {

// On the wire these are HealthCheckRequest and HealthCheckResponse.
using Question = google::protobuf::StringValue;
using Verdict = google::protobuf::Int32Value;

enum Method { kCheck, kWatch };
enum ServingStatus { kServing = 1, kNotServing = 2, kServiceUnknown = 3 };

Verdict VerdictOf(const Question& service, bool serving) {
  const bool known = service.value().empty() || service.value() == wire::kServiceName;
  Verdict verdict;
  verdict.set_value(!known ? kServiceUnknown : serving ? kServing : kNotServing);
  return verdict;
}

}  // namespace

class Health::Check final : public Call {
 public:
  Check(CallHost& host, Health& health) : Call(host), health_(health) {}

  void Accept() {
    health_.RequestAsyncUnary(kCheck, &context(), &question_, &responder_, &host_.queue, &host_.queue, StartTag());
  }

 private:
  void OnStart() override {
    std::make_shared<Check>(host_, health_)->Accept();
    const Verdict verdict = VerdictOf(question_, health_.serving_);
    void* tag = Then([self = shared_from_this()](bool /*ok*/) {});
    if (verdict.value() == kServiceUnknown)
      return responder_.FinishWithError({grpc::StatusCode::NOT_FOUND, "service name unknown"}, tag);
    responder_.Finish(verdict, grpc::Status::OK, tag);
  }
  void OnCancel() override {}

  Health& health_;
  Question question_;
  grpc::ServerAsyncResponseWriter<Verdict> responder_{&context()};
};

// It ends only by being cancelled.
class Health::Watch final : public Call {
 public:
  Watch(CallHost& host, Health& health) : Call(host), health_(health) {}

  void Accept() {
    health_.RequestAsyncServerStreaming(kWatch, &context(), &question_, &writer_, &host_.queue, &host_.queue,
                                        StartTag(/*awaited=*/false));
  }

  // The service's lock is held.
  void Update() {
    const Verdict verdict = VerdictOf(question_, health_.serving_);
    if (writing_ || cancelled_ || verdict.value() == sent_) return;
    writing_ = true;
    sent_ = verdict.value();
    writer_.Write(verdict, Then([this, self = shared_from_this()](bool ok) {
                    const std::lock_guard lock(health_.mutex_);
                    writing_ = !ok;
                    Update();
                  }));
  }

 private:
  std::shared_ptr<Watch> Self() { return std::static_pointer_cast<Watch>(shared_from_this()); }

  void OnStart() override {
    std::make_shared<Watch>(host_, health_)->Accept();
    const std::lock_guard lock(health_.mutex_);
    if (!cancelled_) health_.watches_.insert(Self());
    Update();
  }

  void OnCancel() override {
    const std::lock_guard lock(health_.mutex_);
    cancelled_ = true;
    health_.watches_.erase(Self());
  }

  Health& health_;
  Question question_;
  grpc::ServerAsyncWriter<Verdict> writer_{&context()};
  // Under the service's lock.
  int sent_ = 0;
  bool writing_ = false;
  bool cancelled_ = false;
};

Health::Health() {
  using grpc::internal::RpcMethod;
  AddMethod(new grpc::internal::RpcServiceMethod("/grpc.health.v1.Health/Check", RpcMethod::NORMAL_RPC, nullptr));
  AddMethod(new grpc::internal::RpcServiceMethod("/grpc.health.v1.Health/Watch", RpcMethod::SERVER_STREAMING, nullptr));
  MarkMethodAsync(kCheck);
  MarkMethodAsync(kWatch);
}

void Health::Accept(CallHost& host) {
  std::make_shared<Check>(host, *this)->Accept();
  std::make_shared<Watch>(host, *this)->Accept();
}

void Health::Set(bool serving) {
  const std::lock_guard lock(mutex_);
  serving_ = serving;
  for (const std::shared_ptr<Watch>& watch : watches_) watch->Update();
}

}  // namespace levee::server
