// Tunes gRPC for the server. The benchmark's echo tunes gRPC and the allocator the same way, so that the two compare
// fairly.
#pragma once

#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>
#include <malloc.h>

#include <algorithm>
#include <climits>
#include <functional>
#include <memory>
#include <utility>

#include "server/base/host.h"
#include "server/config/config.h"

namespace levee::server {

inline void TuneTransport(const Config& config, grpc::ServerBuilder& builder) {
  // The server checks and unpacks each message itself, so that it can count and explain what it refuses.
  builder.SetMaxReceiveMessageSize(static_cast<int>(std::min<uint64_t>(config.receive_quota_bytes(), INT_MAX)));
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);

  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, static_cast<int>(config.max_calls_per_connection));
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20);
  // Pings find the callers whose host has vanished.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(config.receive_quota_bytes()));
}

// By default, glibc gives blocks of a request's size back to the system, and pays a fault for each page of the next.
inline void TuneAllocator() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_TOP_PAD, 16 << 20);
  mallopt(M_ARENA_MAX, 8);  // Each arena keeps what it once had.
}

// A completion queue's thread runs a Continuation when an operation ends. The argument says whether it succeeded.
using Continuation = std::function<void(bool)>;

inline void* Then(Continuation next) { return new Continuation(std::move(next)); }

inline void Continue(void* tag, bool ok) { (*std::unique_ptr<Continuation>(static_cast<Continuation*>(tag)))(ok); }

inline void RunContinuations(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  for (bool ok = false; queue.Next(&tag, &ok);) Continue(tag, ok);
}

}  // namespace levee::server
