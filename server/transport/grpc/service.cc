#include "server/transport/grpc/service.h"

#include <algorithm>
#include <fstream>

#include "proto/wire.h"
#include "server/base/log.h"
#include "server/base/peer.h"
#include "server/conditions/files.h"
#include "server/transport/messages.h"

namespace levee::server {
namespace {

constexpr size_t kMaxListedCaptures = 1000;
constexpr size_t kCaptureChunkBytes = 512 << 10;

bool HasAdminCertificate(const AdminRules& rules, const grpc::ServerContext& context) {
  const auto auth = context.auth_context();
  if (auth == nullptr || !auth->IsPeerAuthenticated()) return false;
  for (const char* property : {"x509_common_name", "x509_subject_alternative_name"}) {
    for (const grpc::string_ref& name : auth->FindPropertyValues(property)) {
      if (std::ranges::count(rules.certificate_names, std::string(name.begin(), name.end())) > 0) return true;
    }
  }
  return false;
}

}  // namespace

grpc::Status StatusOf(const Refusal& refusal, grpc::ServerContext& context) {
  context.AddTrailingMetadata(wire::kRefusalTrailer,
                              std::string(kReasonNames.at(static_cast<size_t>(refusal.reason()))));
  if (refusal.retry_after_ms() > 0)
    context.AddTrailingMetadata(wire::kRetryTrailer, std::to_string(refusal.retry_after_ms()));
  return {static_cast<grpc::StatusCode>(CodeOf(refusal.reason())), refusal.what()};
}

bool Service::IsLocal(const grpc::ServerContext& context) const {
  const std::string peer = context.peer();
  const bool on_loopback =
      peer.starts_with("ipv4:127.") || peer.starts_with("ipv6:[::1]:") || peer.starts_with("ipv6:%5B::1%5D:");
  return admins_.everyone || Peer::IsOnUnixSocket(peer) || (admins_.loopback && on_loopback);
}

void Service::RequireLocal(const grpc::ServerContext& context) const {
  if (IsLocal(context)) return;
  throw Refusal(Reason::kConflict,
                "shared memory is only for callers on a Unix socket (levee-server --listen unix:PATH) or, with "
                "--admin-loopback, on this host");
}

grpc::Status Service::AsAdmin(Context& context, std::string_view call, const std::function<void()>& act) const {
  if (!IsLocal(context) && !HasAdminCertificate(admins_, context)) {
    Log(Level::kWarning, "admin_denied", {{"call", call}, {"caller", context.peer()}});
    return {grpc::StatusCode::PERMISSION_DENIED,
            std::string(call) +
                " is allowed only over a Unix socket (levee-server --listen unix:PATH), to the client "
                "certificates that --admin names, or, with --admin-loopback, to callers on this host"};
  }
  try {
    act();
    return grpc::Status::OK;
  } catch (const Refusal& refusal) {
    return StatusOf(refusal, context);
  } catch (const std::exception& error) {
    return {grpc::StatusCode::INTERNAL, error.what()};
  }
}

grpc::Status Service::Upload(Context* context, const v1::UploadRequest* request, v1::UploadResponse* /*response*/) {
  try {
    uploads_.Write(request->upload_key(), request->offset(), std::as_bytes(std::span(request->data())));
  } catch (const Refusal& refusal) {
    return StatusOf(refusal, *context);
  }
  return grpc::Status::OK;
}

grpc::Status Service::Describe(Context* /*context*/, const v1::DescribeRequest* /*request*/,
                               v1::DescribeResponse* response) {
  *response = server::Describe(engine_.config());
  return grpc::Status::OK;
}

grpc::Status Service::GetStatus(Context* /*context*/, const v1::StatusRequest* /*request*/,
                                v1::StatusResponse* response) {
  *response = StatusOf(engine_);
  return grpc::Status::OK;
}

grpc::Status Service::ListConditions(Context* /*context*/, const v1::ListConditionsRequest* /*request*/,
                                     v1::ListConditionsResponse* response) {
  for (const ConditionsPtr& set : engine_.conditions().List()) *response->add_sets() = InfoOf(*set);
  response->set_capacity(engine_.conditions().capacity());
  return grpc::Status::OK;
}

grpc::Status Service::LoadConditions(Context* context, const v1::LoadConditionsRequest* request,
                                     v1::LoadConditionsResponse* response) {
  return AsAdmin(*context, "LoadConditions", [&] {
    ConditionsFiles files(request->files().begin(), request->files().end());
    const std::string name = request->name().empty() ? std::string(kDefaultConditions) : request->name();
    *response->mutable_set() = request->check_only()
                                   ? InfoOf(ConditionsStore::Check(name, std::move(files)))
                                   : InfoOf(*engine_.conditions().Load(name, std::move(files), request->force()));
  });
}

grpc::Status Service::RetireConditions(Context* context, const v1::RetireConditionsRequest* request,
                                       v1::RetireConditionsResponse* /*response*/) {
  return AsAdmin(*context, "RetireConditions", [&] { engine_.conditions().Retire(request->name()); });
}

const CaptureStore& Service::Captures() const {
  if (engine_.captures() == nullptr)
    throw Refusal(Reason::kConflict, "this server saves no captures; start it with --capture-dir");
  return *engine_.captures();
}

grpc::Status Service::ListCaptures(Context* context, const v1::ListCapturesRequest* request,
                                   v1::ListCapturesResponse* response) {
  return AsAdmin(*context, "ListCaptures", [&] {
    std::vector<capture::Entry> entries =
        Captures().List(request->has_run() ? std::optional(request->run()) : std::nullopt,
                        request->has_event() ? std::optional(request->event()) : std::nullopt);
    response->set_total(entries.size());
    entries.resize(std::min(entries.size(), kMaxListedCaptures));
    for (const capture::Entry& entry : entries) *response->add_captures() = InfoOf(entry);
  });
}

grpc::Status Service::ReadCapture(Context* context, const v1::ReadCaptureRequest* request,
                                  grpc::ServerWriter<v1::ReadCaptureResponse>* writer) {
  return AsAdmin(*context, "ReadCapture", [&] {
    const auto [capture_path, conditions_path] = Captures().FilesOf(request->id());
    // Once both are open, the quota can remove them without harm.
    std::ifstream capture(capture_path, std::ios::binary);
    std::ifstream conditions(conditions_path, std::ios::binary);
    if (!capture || !conditions)
      throw Refusal(Reason::kNotFound, "the files of this capture are gone from the server's disk");
    for (v1::ReadCaptureResponse part; capture || conditions;) {
      part.Clear();
      std::string& chunk = capture ? *part.mutable_capture() : *part.mutable_conditions();
      chunk.resize(kCaptureChunkBytes);
      chunk.resize((capture ? capture : conditions).read(chunk.data(), kCaptureChunkBytes).gcount());
      if (!writer->Write(part)) return;
    }
  });
}

}  // namespace levee::server
