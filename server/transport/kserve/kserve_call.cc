// Every call that is not of levee.v1: the KServe v2 protocol, and a message for all others.
#include <grpcpp/generic/async_generic_service.h>

#include "common/text/numbers.h"
#include "server/transport/kserve/outputs.h"
#include "server/transport/kserve/repository.h"
#include "server/transport/messages.h"
#include "server/transport/rpc/call.h"
#include "server/transport/rpc/tuning.h"

namespace levee::server {
namespace {

// Of any request but ModelInfer's.
constexpr size_t kMaxControlBytes = 64 << 10;

class TritonCall final : public SingleCall {
 public:
  explicit TritonCall(CallHost& host) : SingleCall(host, std::make_unique<grpc::GenericServerContext>()) {}

  void Accept() { host_.other_calls.RequestCall(&generic(), &stream_, &host_.queue, &host_.queue, StartTag()); }

 private:
  grpc::GenericServerContext& generic() const { return static_cast<grpc::GenericServerContext&>(context()); }

  void OnStart() override {
    AcceptTritonCall(host_);
    if (!generic().method().starts_with(triton::kMethodPrefix)) return Unimplemented();
    read_deadline_ = TransferDeadline(FromMib(host_.engine.config().max_message_mib));
    stream_.Read(&message_, Then([this, self = shared_from_this()](bool ok) { OnRead(ok); }));
  }

  void OnRead(bool ok) {
    read_deadline_ = kNever;
    const std::string_view method = std::string_view{generic().method()}.substr(triton::kMethodPrefix.size());
    RequestPtr request;
    try {
      if (!ok) throw Refusal(Reason::kInvalid, "the call ended without a request that could be read");
      if (method != "ModelInfer") return Control(method);
      request = Admit();
    } catch (const Refusal& refusal) {
      return Respond(refusal);
    }
    Submit(request);
  }

  void Control(std::string_view method) {
    if (method.starts_with("SystemSharedMemory")) host_.service.RequireLocal(context());
    if (message_.Length() > kMaxControlBytes)
      throw TooLarge("the request", message_.Length(), "bytes", kMaxControlBytes, "only ModelInfer takes more");
    grpc::Slice whole;
    if (!message_.DumpToSingleSlice(&whole).ok()) throw Refusal(Reason::kInvalid, "the request cannot be read");
    const std::optional<std::string> answer =
        host_.repository.Call(Peer(context().peer()), method, {whole.begin(), whole.end()});
    if (!answer) return Unimplemented();
    Send({grpc::Slice(*answer)});
  }

  RequestPtr Admit() {
    const wire::Slices slices(message_);
    message_.Clear();
    inference::ModelInferRequest head;
    std::optional<wire::FieldSplit> split;
    std::optional<triton::Inputs> inputs;
    try {
      split = wire::SplitField(slices.pieces, triton::kRawInputsField);
      if (split) CheckHeadSize(split->head.size());
      if (!split || !head.ParseFromString(split->head))
        throw Refusal(Reason::kInvalid, "the message is not a ModelInferRequest with two inputs at most");
      const inference::ModelConfig& model = host_.repository.models().Find(head.model_name(), head.model_version());
      const auto open = [this](const triton::Parameters& parameters) { return WindowOf(parameters); };
      inputs.emplace(head, split->fields, open, host_.engine.config());
      outputs_.emplace(head, model, open);
    } catch (const Refusal& refusal) {
      host_.engine.CountRefusal(head.model_name(), refusal.reason());
      throw;
    }
    RequestSpec& spec = inputs->spec();
    spec.tables = outputs_->Tables();
    spec.max_response_bytes = kLargestAnswerBytes;
    const auto timeout = head.parameters().find("timeout");
    AddCaller(spec, timeout == head.parameters().end() ? 0 : timeout->second.int64_param());
    RequestPtr request = host_.Admit(spec);
    try {
      inputs->WriteTo(*request);
    } catch (const Refusal& refusal) {
      host_.engine.Abandon(request, refusal.reason());
      throw;
    }
    return request;
  }

  std::optional<triton::Window> WindowOf(const triton::Parameters& parameters) const {
    return triton::WindowOf(parameters, [this](const std::string& name, uint64_t offset, uint64_t size) {
      host_.service.RequireLocal(context());
      return host_.repository.segments().Open(Peer(context().peer()), name, offset, size);
    });
  }

  void Respond(const Answer& answer) override {
    if (const auto* refusal = std::get_if<Refusal>(&answer))
      return stream_.Finish(StatusOf(*refusal, context()), EndTag());
    // A caller that has given up may be using its shared memory for the next request.
    if (cancelled() || context().deadline() <= std::chrono::system_clock::now()) {
      return Respond(Refusal(Reason::kExpired, "the call ended before its answer was ready"));
    }
    const auto& reply = std::get<std::shared_ptr<const Reply>>(answer);
    std::vector<grpc::Slice> slices;
    try {
      for (const triton::MessagePiece& piece : outputs_->Encode(*reply)) {
        slices.emplace_back(piece.text);
        if (!piece.values.empty()) slices.push_back(wire::Lend(piece.values, reply));
      }
    } catch (const Refusal& refusal) {
      return Respond(refusal);
    }
    charged_ = reply;
    Send(slices);
  }

  void Send(const std::vector<grpc::Slice>& slices) {
    const grpc::ByteBuffer message(slices.data(), slices.size());
    write_deadline_ = TransferDeadline(message.Length());
    stream_.WriteAndFinish(message, {}, grpc::Status::OK, EndTag());
  }

  // Triton's C++ client takes a failure without text for a success.
  void Unimplemented() {
    stream_.Finish({grpc::StatusCode::UNIMPLEMENTED, "Levee does not serve " + Quoted(generic().method())}, EndTag());
  }

  // These clients have no way to take an answer in chunks, and take all that one message can hold.
  static constexpr uint64_t kLargestAnswerBytes = uint64_t{2047} << 20;

  grpc::GenericServerAsyncReaderWriter stream_{&generic()};
  grpc::ByteBuffer message_;
  std::optional<triton::Outputs> outputs_;
  std::shared_ptr<const Reply> charged_;  // It counts against the caller until it is read.
};

}  // namespace

void AcceptTritonCall(CallHost& host) { std::make_shared<TritonCall>(host)->Accept(); }

}  // namespace levee::server
