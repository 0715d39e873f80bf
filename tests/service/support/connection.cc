#include "tests/service/support/connection.h"

#include <fcntl.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <future>
#include <mutex>
#include <set>
#include <thread>

#include "proto/wire.h"

namespace levee::testing {
namespace {

std::string PathOf(const std::string& method) {
  return method.starts_with('/') ? method : "/" + std::string(wire::kServiceName) + "/" + method;
}

grpc::ByteBuffer BufferOf(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

std::string BytesOf(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  return buffer.DumpToSingleSlice(&slice).ok() ? std::string(slice.begin(), slice.end()) : "";
}

Outcome OutcomeOf(const grpc::Status& status, const grpc::ClientContext& context) {
  Outcome outcome{status.error_code(), status.error_message()};
  for (const auto& [name, value] : context.GetServerTrailingMetadata()) {
    if (name == wire::kRetryTrailer) outcome.retry_after_ms = std::stoul(std::string(value.begin(), value.end()));
  }
  return outcome;
}

grpc::ChannelArguments Arguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise gRPC reads megabytes ahead for a caller that does not read.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  return arguments;
}

class Stream : public BareStream {
 public:
  Stream(grpc::GenericStub& stub, const std::string& method) {
    context_.set_deadline(std::chrono::system_clock::now() + Connection::kPatience);
    call_ = stub.PrepareCall(&context_, PathOf(method), &queue_);
    call_->StartCall(this);
    Wait();
  }
  ~Stream() override {
    context_.TryCancel();
    queue_.Shutdown();
    Wait();
  }

  bool Write(const std::string& message) override {
    call_->Write(BufferOf(message), this);
    return Wait();
  }
  void WritesDone() override {
    call_->WritesDone(this);
    Wait();
  }
  std::optional<std::string> Read() override {
    grpc::ByteBuffer message;
    call_->Read(&message, this);
    return Wait() ? std::optional(BytesOf(message)) : std::nullopt;
  }
  Outcome Finish() override {
    grpc::Status status;
    call_->Finish(&status, this);
    Wait();
    return OutcomeOf(status, context_);
  }

 private:
  bool Wait() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
};

}  // namespace

struct UnaryCall {
  std::shared_ptr<grpc::ClientContext> context = std::make_shared<grpc::ClientContext>();
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer response;
  grpc::Status status;
  std::function<void(Outcome)> done;
};

struct Connection::State {
  explicit State(const std::shared_ptr<grpc::Channel>& channel) : stub(channel), thread([this] { Deliver(); }) {}

  void Deliver() {
    void* tag = nullptr;
    for (bool ok = false; queue.Next(&tag, &ok);) {
      const std::unique_ptr<UnaryCall> call(static_cast<UnaryCall*>(tag));
      {
        const std::lock_guard lock(mutex);
        pending.erase(call.get());
      }
      Outcome outcome = OutcomeOf(call->status, *call->context);
      if (call->status.ok()) outcome.bytes = BytesOf(call->response);
      call->done(std::move(outcome));
    }
  }

  grpc::GenericStub stub;
  grpc::CompletionQueue queue;
  std::mutex mutex;
  std::set<UnaryCall*> pending;
  std::optional<grpc_compression_algorithm> compression;
  std::jthread thread;
};

Connection::Connection(const std::string& address, const std::optional<ClientTls>& tls)
    : state_(std::make_unique<State>(grpc::CreateCustomChannel(
          address,
          tls ? grpc::SslCredentials({tls->ca, tls->key, tls->certificate}) : grpc::InsecureChannelCredentials(),
          Arguments()))) {}

Connection::Connection(int socket) {
  fcntl(socket, F_SETFL, O_NONBLOCK);
  state_ = std::make_unique<State>(grpc::CreateCustomInsecureChannelFromFd("socket", socket, Arguments()));
}

Connection::~Connection() {
  const std::lock_guard lock(state_->mutex);
  for (const UnaryCall* call : state_->pending) call->context->TryCancel();
  state_->queue.Shutdown();
}

void Connection::Compress(const std::string& algorithm) {
  state_->compression = algorithm == "gzip" ? GRPC_COMPRESS_GZIP : GRPC_COMPRESS_DEFLATE;
}

std::function<void()> Connection::Start(const std::string& method, const std::string& message,
                                        std::chrono::microseconds timeout, std::function<void(Outcome)> done) {
  auto* call = new UnaryCall{.done = std::move(done)};
  const std::shared_ptr<grpc::ClientContext> context = call->context;
  context->set_deadline(std::chrono::system_clock::now() + timeout);
  if (state_->compression) context->set_compression_algorithm(*state_->compression);
  call->reader = state_->stub.PrepareUnaryCall(context.get(), PathOf(method), BufferOf(message), &state_->queue);
  {
    const std::lock_guard lock(state_->mutex);
    state_->pending.insert(call);
  }
  call->reader->StartCall();
  call->reader->Finish(&call->response, &call->status, call);
  return [context] { context->TryCancel(); };
}

Outcome Connection::Call(const std::string& method, const std::string& message, std::chrono::microseconds timeout) {
  const auto outcome = std::make_shared<std::promise<Outcome>>();
  Start(method, message, timeout, [outcome](Outcome done) { outcome->set_value(std::move(done)); });
  return outcome->get_future().get();
}

std::unique_ptr<BareStream> Connection::Open(const std::string& method) {
  return std::make_unique<Stream>(state_->stub, method);
}

}  // namespace levee::testing
