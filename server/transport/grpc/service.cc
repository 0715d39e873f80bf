// The calls of levee.v1 that bring no request. They may block, so they are synchronous.
#include "server/transport/grpc/service.h"

#include <fmt/core.h>
#include <algorithm>
#include <fstream>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "server/conditions/files.h"
#include "server/transport/grpc/process_calls.h"
#include "server/transport/messages.h"

namespace levee::server {
namespace {

using Context = grpc::ServerContext;

constexpr size_t kMaxListedCaptures = 1000;
constexpr size_t kCaptureChunkBytes = 512 << 10;

grpc::Status ToStatus(const Expected<void>& result, Context& context) {
  return result ? grpc::Status::OK : StatusOf(result.error(), context);
}

Caller CallerWithCertificate(const Context& context) {
  Caller caller = CallerOf(context);
  const auto auth = context.auth_context();
  if (auth == nullptr || !auth->IsPeerAuthenticated()) return caller;
  for (const char* property : {"x509_common_name", "x509_subject_alternative_name"}) {
    for (const grpc::string_ref& name : auth->FindPropertyValues(property))
      caller.certificate_names.emplace_back(name.begin(), name.end());
  }
  return caller;
}

class LeveeService final : public RawProcessService, public RpcProtocol {
 public:
  explicit LeveeService(Engine& engine) : engine_(engine) {}

  void Register(grpc::ServerBuilder& builder) override { builder.RegisterService(this); }

  void AcceptCalls(CallHost& host) override {
    for (const auto accept : {AcceptStreamCall, AcceptUnaryCall, AcceptUnaryCall}) accept(host, *this);
  }

 private:
  grpc::Status Upload(Context* context, const v1::UploadRequest* request, v1::UploadResponse* /*response*/) override {
    return ToStatus(engine_.Upload(request->upload_key(), request->offset(), std::as_bytes(std::span(request->data()))),
                    *context);
  }

  grpc::Status Describe(Context* /*context*/, const v1::DescribeRequest* /*request*/,
                        v1::DescribeResponse* response) override {
    *response = server::Describe(engine_.config());
    return grpc::Status::OK;
  }

  grpc::Status GetStatus(Context* /*context*/, const v1::StatusRequest* /*request*/,
                         v1::StatusResponse* response) override {
    *response = StatusOf(engine_);
    return grpc::Status::OK;
  }

  grpc::Status ListConditions(Context* /*context*/, const v1::ListConditionsRequest* /*request*/,
                              v1::ListConditionsResponse* response) override {
    for (const ConditionsPtr& set : engine_.conditions().List()) *response->add_sets() = InfoOf(*set);
    response->set_capacity(engine_.conditions().capacity());
    return grpc::Status::OK;
  }

  // Parsed, this request can take thirty times its size, so it is read only if the caller is an administrator.
  grpc::Status StreamedLoadConditions(
      Context* context,
      grpc::ServerUnaryStreamer<v1::LoadConditionsRequest, v1::LoadConditionsResponse>* stream) override {
    return AsAdmin(*context, "LoadConditions", [&]() -> Expected<void> {
      v1::LoadConditionsRequest request;
      v1::LoadConditionsResponse response;
      if (!stream->Read(&request))
        return Refuse(Reason::kInvalid,
                      "the message is not a LoadConditionsRequest of levee.v1 within max_message_mib");
      ConditionsFiles files(request.files().begin(), request.files().end());
      const std::string name = request.name().empty() ? std::string(kDefaultConditions) : request.name();
      if (request.check_only()) {
        const Expected<ConditionsSet> set = ConditionsStore::Check(name, std::move(files));
        LEVEE_RETURN_IF_REFUSED(set);
        *response.mutable_set() = InfoOf(*set);
      } else {
        const Expected<ConditionsPtr> set = engine_.conditions().Load(name, std::move(files), request.force());
        LEVEE_RETURN_IF_REFUSED(set);
        *response.mutable_set() = InfoOf(**set);
      }
      stream->Write(response);
      return {};
    });
  }

  grpc::Status RetireConditions(Context* context, const v1::RetireConditionsRequest* request,
                                v1::RetireConditionsResponse* /*response*/) override {
    return AsAdmin(*context, "RetireConditions", [&] { return engine_.conditions().Retire(request->name()); });
  }

  grpc::Status ListCaptures(Context* context, const v1::ListCapturesRequest* request,
                            v1::ListCapturesResponse* response) override {
    return AsAdmin(*context, "ListCaptures", [&]() -> Expected<void> {
      LEVEE_RETURN_IF_REFUSED(CheckSavesCaptures());
      std::vector<capture::Entry> entries =
          engine_.captures()->List(request->has_run() ? std::optional(request->run()) : std::nullopt,
                                   request->has_event() ? std::optional(request->event()) : std::nullopt);
      response->set_total(entries.size());
      entries.resize(std::min(entries.size(), kMaxListedCaptures));
      for (const capture::Entry& entry : entries) *response->add_captures() = InfoOf(entry);
      return {};
    });
  }

  grpc::Status ReadCapture(Context* context, const v1::ReadCaptureRequest* request,
                           grpc::ServerWriter<v1::ReadCaptureResponse>* writer) override {
    return AsAdmin(*context, "ReadCapture", [&]() -> Expected<void> {
      LEVEE_RETURN_IF_REFUSED(CheckSavesCaptures());
      const auto paths = engine_.captures()->FilesOf(request->id());
      LEVEE_RETURN_IF_REFUSED(paths);
      // Once both are open, the quota can remove them without harm.
      std::ifstream capture(paths->front(), std::ios::binary);
      std::ifstream conditions(paths->back(), std::ios::binary);
      if (!capture || !conditions)
        return Refuse(Reason::kNotFound, "the files of this capture are gone from the server's disk");
      for (v1::ReadCaptureResponse part; capture || conditions;) {
        part.Clear();
        std::string& chunk = capture ? *part.mutable_capture() : *part.mutable_conditions();
        chunk.resize(kCaptureChunkBytes);
        chunk.resize((capture ? capture : conditions).read(chunk.data(), kCaptureChunkBytes).gcount());
        if (!writer->Write(part)) break;
      }
      return {};
    });
  }

  Expected<void> CheckSavesCaptures() const {
    if (engine_.captures() != nullptr) return {};
    return Refuse(Reason::kConflict, "this server saves no captures; start it with --capture-dir");
  }

  // Runs `act` if the caller is an administrator.
  grpc::Status AsAdmin(Context& context, std::string_view call, const std::function<Expected<void>()>& act) const {
    const Expected<void> allowed = CheckMayAdminister(CallerWithCertificate(context), engine_.config().admins, call);
    return ToStatus(allowed ? act() : allowed, context);
  }

  Engine& engine_;
};

}  // namespace

std::unique_ptr<RpcProtocol> NewLeveeProtocol(Engine& engine) { return std::make_unique<LeveeService>(engine); }

}  // namespace levee::server
