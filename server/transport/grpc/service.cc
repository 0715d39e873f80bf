#include "server/transport/grpc/service.h"

#include "server/transport/grpc/calls.h"

namespace levee::server {
namespace {

class LeveeProtocol final : public RpcProtocol {
 public:
  void Register(grpc::ServerBuilder& builder) override { builder.RegisterService(&service_); }

  void AcceptCalls(CallHost& host) override {
    // Process is asked for twice, since it comes most often.
    for (const auto accept : {AcceptUnaryCall, AcceptUnaryCall, AcceptStreamCall, AcceptUploadCalls, AcceptDownloadCall,
                              AcceptControlCalls})
      accept(host, service_);
  }

 private:
  LeveeService service_{kLeveeMethods};
};

}  // namespace

std::unique_ptr<RpcProtocol> NewLeveeProtocol() { return std::make_unique<LeveeProtocol>(); }

}  // namespace levee::server
