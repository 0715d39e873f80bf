#include "tests/bench/grpc_echo.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>

#include <iostream>
#include <thread>
#include <vector>

#include "server/transport/rpc/tuning.h"

namespace levee::bench {
namespace {

using server::Then;

struct Echo {
  grpc::AsyncGenericService service;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::string reply = std::string(kMaxEchoBytes, 'x');
};

struct Call {
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  grpc::ByteBuffer request;
};

void Answer(const Echo& echo, const std::shared_ptr<Call>& call) {
  thread_local std::string copy;
  std::vector<grpc::Slice> slices;
  call->request.Dump(&slices);
  copy.clear();
  for (const grpc::Slice& slice : slices) copy.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  call->request.Clear();
  const std::string& method = call->context.method();
  const uint64_t bytes = std::min<uint64_t>(std::stoull(method.substr(method.rfind('/') + 1)), kMaxEchoBytes);
  const grpc::Slice reply(echo.reply.data(), bytes, grpc::Slice::STATIC_SLICE);
  call->stream.WriteAndFinish({&reply, 1}, {}, grpc::Status::OK, Then([call](bool /*ok*/) {}));
}

void Accept(Echo& echo) {
  const auto call = std::make_shared<Call>();
  const auto on_read = [&echo, call](bool ok) {
    if (ok) Answer(echo, call);
  };
  const auto on_start = [&echo, call, on_read](bool /*ok*/) {
    Accept(echo);
    call->stream.Read(&call->request, Then(on_read));
  };
  echo.service.RequestCall(&call->context, &call->stream, echo.queue.get(), echo.queue.get(), Then(on_start));
}

}  // namespace

void ServeEcho() {
  server::TuneAllocator();
  Echo echo;
  grpc::ServerBuilder builder;
  server::TuneTransport({}, builder);
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterAsyncGenericService(&echo.service);
  echo.queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> running = builder.BuildAndStart();
  std::vector<std::jthread> pollers;
  for (uint32_t thread = 0; thread < server::PollingThreads(); ++thread) {
    Accept(echo);
    Accept(echo);
    pollers.emplace_back([&echo] { server::RunContinuations(*echo.queue); });
  }
  std::cout << "127.0.0.1:" << port << std::endl;
}

}  // namespace levee::bench
