// The standard service grpc.health.v1.Health. gRPC's own brings threads that take the sockets away from our pollers,
// which adds a wake-up to every step of every call.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <set>

namespace levee::server {

class CallHost;

class Health : public grpc::Service {
 public:
  Health();

  // Makes room for calls to arrive.
  void Accept(CallHost& host);
  void Set(bool serving);

 private:
  class Check;
  class Watch;

  std::atomic<bool> serving_ = false;
  std::mutex mutex_;
  std::set<std::shared_ptr<Watch>> watches_;
};

}  // namespace levee::server
