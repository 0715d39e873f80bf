// The service levee.v1.Levee. Events come as raw bytes on a completion queue, which spares Protobuf's copies and the
// hand-overs of the callback interface. The other calls may block, so they are synchronous.
#pragma once

#include "levee/v1/service.grpc.pb.h"
#include "server/admission/uploads.h"
#include "server/engine/engine.h"
#include "server/transport/listeners.h"

namespace levee::server {

class Service final
    : public v1::Levee::WithRawMethod_Process<v1::Levee::WithRawMethod_ProcessStream<v1::Levee::Service>> {
 public:
  Service(Engine& engine, AdminRules admins) : engine_(engine), admins_(std::move(admins)) {}

  Uploads& uploads() { return uploads_; }
  // Throws Refusal unless the caller may use shared memory.
  void RequireLocal(const grpc::ServerContext& context) const;

 private:
  using Context = grpc::ServerContext;

  grpc::Status Upload(Context* context, const v1::UploadRequest* request, v1::UploadResponse* response) override;
  grpc::Status Describe(Context* context, const v1::DescribeRequest* request, v1::DescribeResponse* response) override;
  grpc::Status GetStatus(Context* context, const v1::StatusRequest* request, v1::StatusResponse* response) override;
  grpc::Status ListConditions(Context* context, const v1::ListConditionsRequest* request,
                              v1::ListConditionsResponse* response) override;
  grpc::Status LoadConditions(Context* context, const v1::LoadConditionsRequest* request,
                              v1::LoadConditionsResponse* response) override;
  grpc::Status RetireConditions(Context* context, const v1::RetireConditionsRequest* request,
                                v1::RetireConditionsResponse* response) override;
  grpc::Status ListCaptures(Context* context, const v1::ListCapturesRequest* request,
                            v1::ListCapturesResponse* response) override;
  grpc::Status ReadCapture(Context* context, const v1::ReadCaptureRequest* request,
                           grpc::ServerWriter<v1::ReadCaptureResponse>* writer) override;

  bool IsLocal(const grpc::ServerContext& context) const;
  // Runs `act` if the caller is an administrator, and turns what it throws into a status.
  grpc::Status AsAdmin(Context& context, std::string_view call, const std::function<void()>& act) const;
  const CaptureStore& Captures() const;

  Engine& engine_;
  const AdminRules admins_;
  Uploads uploads_;
};

// Also sets the trailer with the retry hint.
grpc::Status StatusOf(const Refusal& refusal, grpc::ServerContext& context);

}  // namespace levee::server
