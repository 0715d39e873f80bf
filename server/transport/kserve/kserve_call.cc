#include "server/transport/kserve/kserve_call.h"

#include <grpcpp/alarm.h>
#include <grpcpp/generic/async_generic_service.h>
#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include "common/text/numbers.h"
#include "proto/wire.h"
#include "server/admission/transfer_limits.h"
#include "server/transport/kserve/outputs.h"
#include "server/transport/kserve/repository.h"
#include "server/transport/rpc/tuning.h"

namespace levee::server {
namespace {

// Triton's clients have no way to take an answer in chunks, and take all that one message can hold.
constexpr uint64_t kLargestAnswerBytes = uint64_t{2047} << 20;

struct Kserve final : RpcProtocol {
  explicit Kserve(const Engine& engine) : repository(engine) {}

  void Register(grpc::ServerBuilder& builder) override { builder.RegisterAsyncGenericService(&service); }
  void AcceptCalls(CallHost& host) override;

  grpc::AsyncGenericService service;
  triton::Repository repository;
};

class KserveCall final : public SingleCall {
 public:
  KserveCall(CallHost& host, Kserve& kserve)
      : SingleCall(host, std::make_unique<grpc::GenericServerContext>()), kserve_(kserve) {}

  void Accept() { kserve_.service.RequestCall(&generic(), &stream(), host_.queue(), host_.queue(), StartTag()); }

 private:
  grpc::GenericServerContext& generic() const { return static_cast<grpc::GenericServerContext&>(context()); }

  void OnStart() override {
    std::make_shared<KserveCall>(host_, kserve_)->Accept();
    if (!generic().method().starts_with(triton::kMethodPrefix)) return Unimplemented();
    method_ = std::string_view{generic().method()}.substr(triton::kMethodPrefix.size());
    ReadRequest(is_inference() ? max_message_bytes() : kMaxControlBytes, /*brings_events=*/is_inference());
  }

  bool is_inference() const { return method_ == "ModelInfer"; }

  void OnRequest(grpc::ByteBuffer& message) override {
    if (is_inference()) return Infer(message);
    const Expected<std::optional<std::string>> answer = Control(message);
    if (!answer) return Fail(answer.error());
    if (!answer->has_value()) return Unimplemented();
    Send({grpc::Slice(**answer)});
  }

  Expected<std::optional<std::string>> Control(const grpc::ByteBuffer& message) {
    if (method_.starts_with("SystemSharedMemory"))
      LEVEE_RETURN_IF_REFUSED(CheckMayUseSharedMemory(caller(), config().admins));
    grpc::Slice whole;
    if (!message.DumpToSingleSlice(&whole).ok()) return Refuse(Reason::kInvalid, "the request cannot be read");
    return kserve_.repository.Call(Peer(caller().address), method_, {whole.begin(), whole.end()});
  }

  // Triton queues whatever comes, so its callers ask again without a pause, and soon give up. A busy server therefore
  // lets them wait here, up to their deadline or the stall timeout.
  void Infer(grpc::ByteBuffer& message) {
    Expected<Reservation> reservation = Receive(message);
    if (!reservation && reservation.error().reason == Reason::kBusy && may_wait_) {
      if (HoldWhileWaiting(message)) return InferLater(message, Milliseconds(reservation.error().retry_after_ms));
      host_.engine().Reject(model_, reservation.error());
    }
    message.Clear();
    waiting_lease_.reset();
    Submit(std::move(reservation), [this](const std::shared_ptr<const Reply>& reply) { Respond(reply); });
  }

  bool HoldWhileWaiting(const grpc::ByteBuffer& message) {
    if (!waiting_lease_) waiting_lease_ = host_.engine().messages().Hold(caller(), message.Length()).value_or(nullptr);
    return waiting_lease_ != nullptr;
  }

  void InferLater(grpc::ByteBuffer& message, Clock::duration pause) {
    const auto alarm = std::make_shared<grpc::Alarm>();
    alarm->Set(host_.queue(), std::chrono::system_clock::now() + std::min(pause, wait_until_ - Clock::now()),
               Then([this, self = shared_from_this(), alarm, &message](bool /*ok*/) { Infer(message); }));
  }

  Expected<Reservation> Receive(const grpc::ByteBuffer& message) {
    const wire::Slices slices(message);
    Caller caller = this->caller();
    const std::optional<wire::FieldSplit> split = wire::SplitField(slices.pieces, triton::kRawInputsField);
    inference::ModelInferRequest head;
    triton::Inputs inputs;
    if (const Expected<void> parsed = Parse(caller, split, head, inputs); !parsed)
      return host_.engine().Reject(head.model_name(), parsed.error());

    model_ = head.model_name();
    RequestSpec& spec = inputs.spec();
    spec.tables = outputs_.Tables();
    spec.max_response_bytes = kLargestAnswerBytes;
    if (const auto timeout = head.parameters().find("timeout"); timeout != head.parameters().end())
      caller.deadline = DeadlineOf(caller, timeout->second.int64_param());
    // The limits count from the first attempt.
    deadline_ = caller.deadline = std::min(deadline_, caller.deadline);
    wait_until_ = std::min({wait_until_, deadline_, TransferDeadline(0, config())});
    spec.will_ask_again = may_wait_ = Clock::now() < wait_until_ && !cancelled();
    Expected<Reservation> reservation = host_.Admit(caller, spec);
    LEVEE_RETURN_IF_REFUSED(reservation);
    LEVEE_RETURN_IF_REFUSED(
        reservation->Fill([&inputs](std::span<std::byte> event) { return inputs.ReadNext(event); }));
    return reservation;
  }

  Expected<void> Parse(const Caller& caller, const std::optional<wire::FieldSplit>& split,
                       inference::ModelInferRequest& head, triton::Inputs& inputs) {
    if (split) LEVEE_RETURN_IF_REFUSED(CheckHeadSize(split->head.size(), config()));
    if (!split || !head.ParseFromString(split->head))
      return Refuse(Reason::kInvalid, "the message is not a ModelInferRequest with two inputs at most");
    const Expected<const inference::ModelConfig*> model =
        kserve_.repository.models().Find(head.model_name(), head.model_version());
    LEVEE_RETURN_IF_REFUSED(model);
    const auto open = [&](const std::string& name, uint64_t offset, uint64_t size) -> Expected<triton::Window> {
      LEVEE_RETURN_IF_REFUSED(CheckMayUseSharedMemory(caller, config().admins));
      return kserve_.repository.segments().Open(Peer(caller.address), name, offset, size);
    };
    LEVEE_RETURN_IF_REFUSED(inputs.Parse(head, split->fields, open, config()));
    outputs_ = {};
    return outputs_.Parse(head, **model, open);
  }

  void Respond(const std::shared_ptr<const Reply>& reply) {
    // A caller that has given up may be using its shared memory for the next request.
    if (cancelled() || context().deadline() <= std::chrono::system_clock::now())
      return Fail({Reason::kExpired, "the call ended before its answer was ready"});
    const Expected<std::vector<triton::MessagePiece>> pieces = outputs_.Encode(*reply);
    if (!pieces) return Fail(pieces.error());
    std::vector<grpc::Slice> slices;
    for (const triton::MessagePiece& piece : *pieces) {
      slices.emplace_back(piece.text);
      if (!piece.values.empty()) slices.push_back(wire::Lend(piece.values, reply));
    }
    charged_ = reply;
    Send(slices);
  }

  void Send(const std::vector<grpc::Slice>& slices) { WriteAndFinish({slices.data(), slices.size()}); }

  // Triton's C++ client takes a failure without text for a success.
  void Unimplemented() {
    Finish({grpc::StatusCode::UNIMPLEMENTED, "Levee does not serve " + Quoted(generic().method())});
  }

  Kserve& kserve_;
  std::string_view method_;
  std::string model_;
  std::shared_ptr<QuotaLease> waiting_lease_;
  triton::Outputs outputs_;
  Clock::time_point deadline_ = kNever;
  Clock::time_point wait_until_ = kNever;
  bool may_wait_ = false;
  std::shared_ptr<const Reply> charged_;  // The reply counts against the caller's quota until it is read.
};

void Kserve::AcceptCalls(CallHost& host) {
  for (int call = 0; call < 2; ++call) std::make_shared<KserveCall>(host, *this)->Accept();
}

}  // namespace

std::unique_ptr<RpcProtocol> NewKserveProtocol(const Engine& engine) { return std::make_unique<Kserve>(engine); }

}  // namespace levee::server
