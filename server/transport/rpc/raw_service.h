#pragma once

#include "server/transport/rpc/call.h"

namespace levee::server {

// Wraps a generated service so that all of its methods come as a RawStream. Callers see no difference. A method is
// named by its position in the .proto file.
template <class Generated>
class RawService : public Generated::Service {
 public:
  explicit RawService(int methods) {
    for (int method = 0; method < methods; ++method) {
      this->MarkMethodStreamed(method, nullptr);
      this->MarkMethodRaw(method);
    }
  }

  void RequestCall(int method, grpc::ServerContext& context, RawStream& stream, grpc::ServerCompletionQueue& queue,
                   void* tag) {
    this->RequestAsyncBidiStreaming(method, &context, &stream, &queue, &queue, tag);
  }
};

}  // namespace levee::server
