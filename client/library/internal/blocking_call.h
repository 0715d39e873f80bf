// A BlockingCall is one gRPC call with raw messages.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <chrono>
#include <memory>
#include "client/library/internal/batch_queue.h"

namespace levee::client {

// The generic stub is the only one that takes raw bytes, and it is asynchronous. This waits for each of its steps.
// The calling thread thus polls its own socket, which spares a hand-over to one of gRPC's threads. A call that is left
// early, as by an exception, is cancelled.
class BlockingCall {
 public:
  BlockingCall(const std::shared_ptr<grpc::Channel>& channel, Clock::time_point deadline) : stub_(channel) {
    context_.set_deadline(std::chrono::system_clock::now() + (deadline - Clock::now()));
  }
  BlockingCall(const BlockingCall&) = delete;
  BlockingCall& operator=(const BlockingCall&) = delete;
  ~BlockingCall() {
    queue_.Shutdown();
    while (Wait()) {
    }
  }

  // Makes a whole unary call.
  grpc::Status Ask(const char* method, const grpc::ByteBuffer& request, grpc::ByteBuffer& response) {
    const auto rpc = stub_.PrepareUnaryCall(&context_, method, request, &queue_);
    grpc::Status status;
    rpc->StartCall();
    rpc->Finish(&response, &status, this);
    Wait();
    return status;
  }

  // Open, Write, EndWrites and Read are the steps of a stream. Each returns false if the call has ended, and Finish
  // then says why.
  bool Open(const char* method) {
    stream_ = stub_.PrepareCall(&context_, method, &queue_);
    stream_->StartCall(this);
    return Wait();
  }
  bool Write(const grpc::ByteBuffer& message) {
    stream_->Write(message, this);
    return Wait();
  }
  bool EndWrites() {
    stream_->WritesDone(this);
    return Wait();
  }
  bool Read(grpc::ByteBuffer& message) {
    stream_->Read(&message, this);
    return Wait();
  }
  // Drops the messages that are left, and waits for the status.
  grpc::Status Finish() {
    for (grpc::ByteBuffer message; Read(message);) {
    }
    grpc::Status status;
    stream_->Finish(&status, this);
    Wait();
    return status;
  }

  const grpc::ClientContext& context() const { return context_; }

 private:
  bool Wait() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::GenericStub stub_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

}  // namespace levee::client
