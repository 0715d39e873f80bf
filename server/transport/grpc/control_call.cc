// This file serves the calls of levee.v1 that bring no events.
#include <algorithm>
#include <array>
#include <fstream>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>
#include "server/admission/transfer_limits.h"
#include "server/conditions/files.h"
#include "server/transport/grpc/calls.h"
#include "server/transport/messages.h"

namespace levee::server {
namespace {

constexpr size_t kMaxListedCaptures = 1000;
constexpr size_t kCaptureChunkBytes = 512 << 10;

// An Exchange gives a method the engine, and a way to stream messages.
struct Exchange {
  Engine& engine;
  // Sends a message before the last one, and waits for it to leave. Returns false if the caller is gone.
  std::function<bool(const google::protobuf::MessageLite&)> send;
};

Expected<v1::DescribeResponse> ServeDescribe(const Exchange& exchange, const v1::DescribeRequest& /*request*/) {
  return Describe(exchange.engine.config());
}

Expected<v1::StatusResponse> ServeStatus(const Exchange& exchange, const v1::StatusRequest& /*request*/) {
  return StatusOf(exchange.engine);
}

Expected<v1::ListConditionsResponse> ListConditions(const Exchange& exchange,
                                                    const v1::ListConditionsRequest& /*request*/) {
  v1::ListConditionsResponse response;
  for (const ConditionsPtr& set : exchange.engine.conditions().List()) *response.add_sets() = InfoOf(*set);
  response.set_capacity(exchange.engine.conditions().capacity());
  return response;
}

Expected<v1::LoadConditionsResponse> LoadConditions(const Exchange& exchange,
                                                    const v1::LoadConditionsRequest& request) {
  ConditionsStore& store = exchange.engine.conditions();
  v1::LoadConditionsResponse response;
  for (const v1::ConditionsFilePart& part : request.parts())
    LEVEE_RETURN_IF_REFUSED(store.Upload({part.hash(), part.size(), part.offset(), part.data()}));
  if (!request.parts().empty()) return response;
  ConditionsSource source(ConditionsFiles(request.files().begin(), request.files().end()));
  source.hashes.insert(request.file_hashes().begin(), request.file_hashes().end());
  for (const std::string& path : store.FindMissing(source)) response.add_missing(path);
  if (!response.missing().empty()) return response;
  const std::string name = request.name().empty() ? std::string(kDefaultConditions) : request.name();
  if (request.check_only()) {
    const Expected<ConditionsSet> set = store.Check(name, std::move(source));
    LEVEE_RETURN_IF_REFUSED(set);
    *response.mutable_set() = InfoOf(*set);
  } else {
    const Expected<ConditionsPtr> set = store.Load(name, std::move(source), request.force());
    LEVEE_RETURN_IF_REFUSED(set);
    *response.mutable_set() = InfoOf(**set);
  }
  return response;
}

Expected<v1::RetireConditionsResponse> RetireConditions(const Exchange& exchange,
                                                        const v1::RetireConditionsRequest& request) {
  LEVEE_RETURN_IF_REFUSED(exchange.engine.conditions().Retire(request.name()));
  return v1::RetireConditionsResponse();
}

Expected<void> CheckSavesCaptures(const Engine& engine) {
  if (engine.captures() != nullptr) return {};
  return Refuse(Reason::kConflict, "this server saves no captures; start it with --capture-dir");
}

Expected<v1::ListCapturesResponse> ListCaptures(const Exchange& exchange, const v1::ListCapturesRequest& request) {
  LEVEE_RETURN_IF_REFUSED(CheckSavesCaptures(exchange.engine));
  std::vector<capture::Entry> entries =
      exchange.engine.captures()->List(request.has_run() ? std::optional(request.run()) : std::nullopt,
                                       request.has_event() ? std::optional(request.event()) : std::nullopt);
  v1::ListCapturesResponse response;
  response.set_total(entries.size());
  entries.resize(std::min(entries.size(), kMaxListedCaptures));
  for (const capture::Entry& entry : entries) *response.add_captures() = InfoOf(entry);
  return response;
}

Expected<v1::ReadCaptureResponse> ReadCapture(const Exchange& exchange, const v1::ReadCaptureRequest& request) {
  LEVEE_RETURN_IF_REFUSED(CheckSavesCaptures(exchange.engine));
  const auto paths = exchange.engine.captures()->FilesOf(request.id());
  LEVEE_RETURN_IF_REFUSED(paths);
  // Once both files are open, the quota can remove them without harm.
  std::ifstream capture(paths->front(), std::ios::binary);
  std::ifstream conditions(paths->back(), std::ios::binary);
  if (!capture || !conditions)
    return Refuse(Reason::kNotFound, "the files of this capture are gone from the server's disk");
  for (;;) {
    v1::ReadCaptureResponse part;
    std::string& chunk = capture ? *part.mutable_capture() : *part.mutable_conditions();
    chunk.resize(kCaptureChunkBytes);
    chunk.resize((capture ? capture : conditions).read(chunk.data(), kCaptureChunkBytes).gcount());
    if (!conditions) return part;
    if (!exchange.send(part)) return Refuse(Reason::kCancelled, "the caller is gone");
  }
}

// Takes a method's request and gives its last message, both serialised.
using Handler = std::function<Expected<grpc::ByteBuffer>(const Exchange&, grpc::ByteBuffer&)>;

template <class Request, class Response>
Handler HandlerOf(Expected<Response> (*serve)(const Exchange&, const Request&)) {
  return [serve](const Exchange& exchange, grpc::ByteBuffer& message) -> Expected<grpc::ByteBuffer> {
    Request request;
    if (!wire::Parse(message, request))
      return Refuse(Reason::kInvalid, "the message is not a {}", std::string(request.GetTypeName()));
    message.Clear();
    const Expected<Response> response = serve(exchange, request);
    LEVEE_RETURN_IF_REFUSED(response);
    return wire::Serialise(*response);
  };
}

struct ControlMethod {
  LeveeMethod index;
  Handler handler;
  // The name is set if only administrators may call. Those calls can block, so each gets a thread of its own.
  std::string_view admin_name;
};

class ControlCall final : public SingleCall {
 public:
  ControlCall(CallHost& host, LeveeService& service, const ControlMethod& method)
      : SingleCall(host), service_(service), method_(method) {}

 private:
  void OnStart() override {
    std::make_shared<ControlCall>(host_, service_, method_)->Accept(service_, method_.index);
    // The right is checked before the message is read, since conditions can take thirty times their size once parsed.
    if (!method_.admin_name.empty()) {
      const Expected<void> allowed = CheckMayAdminister(CallerWithCertificate(), config().admins, method_.admin_name);
      if (!allowed) return Fail(allowed.error());
    }
    ReadRequest(method_.index == kLoadConditions ? max_message_bytes() : kMaxControlBytes);
  }

  void OnRequest(grpc::ByteBuffer& message) override {
    if (method_.admin_name.empty()) return Serve(message);
    try {
      // The server waits for its calls to be gone, and so for this thread.
      std::thread([this, self = shared_from_this(), &message] { Serve(message); }).detach();
    } catch (const std::system_error& error) {
      Fail({Reason::kUnavailable, fmt::format("the server cannot start a thread: {}", error.what())});
    }
  }

  void Serve(grpc::ByteBuffer& message) {
    const auto send = [this](const google::protobuf::MessageLite& part) {
      const auto written = std::make_shared<std::promise<bool>>();
      Write(wire::Serialise(part), [written](bool ok) { written->set_value(ok); });
      return written->get_future().get();
    };
    const Expected<grpc::ByteBuffer> response = method_.handler({host_.engine(), send}, message);
    response ? WriteAndFinish(*response) : Fail(response.error());
  }

  Caller CallerWithCertificate() const {
    Caller known = caller();
    const auto auth = context().auth_context();
    if (auth == nullptr || !auth->IsPeerAuthenticated()) return known;
    for (const char* property : {"x509_common_name", "x509_subject_alternative_name"}) {
      for (const grpc::string_ref& name : auth->FindPropertyValues(property))
        known.certificate_names.emplace_back(name.begin(), name.end());
    }
    return known;
  }

  LeveeService& service_;
  const ControlMethod& method_;
};

}  // namespace

void AcceptControlCalls(CallHost& host, LeveeService& service) {
  static const auto kMethods = std::to_array<ControlMethod>({
      {kDescribe, HandlerOf(ServeDescribe)},
      {kGetStatus, HandlerOf(ServeStatus)},
      {kListConditions, HandlerOf(ListConditions)},
      {kLoadConditions, HandlerOf(LoadConditions), "LoadConditions"},
      {kRetireConditions, HandlerOf(RetireConditions), "RetireConditions"},
      {kListCaptures, HandlerOf(ListCaptures), "ListCaptures"},
      {kReadCapture, HandlerOf(ReadCapture), "ReadCapture"},
  });
  for (const ControlMethod& method : kMethods)
    std::make_shared<ControlCall>(host, service, method)->Accept(service, method.index);
}

}  // namespace levee::server
