// The calls of levee.v1 come as raw bytes on the completion queue, which spares Protobuf's copies and the hand-overs of
// gRPC's callback interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include "levee/v1/service.grpc.pb.h"
#include "proto/wire.h"
#include "server/transport/rpc/raw_service.h"

namespace levee::server {

// The methods must be in the order of service.proto.
enum LeveeMethod : uint8_t {
  kProcess,
  kProcessStream,
  kUpload,
  kUploadStream,
  kDownload,
  kDescribe,
  kGetStatus,
  kListConditions,
  kLoadConditions,
  kRetireConditions,
  kListCaptures,
  kReadCapture,
  kLeveeMethods,
};

using LeveeService = RawService<v1::Levee>;

// With its head, a chunk of an answer fits the smallest limit that a server can have, and gRPC's default for clients.
inline constexpr size_t kChunkBytes = 960 << 10;

// Each function asks gRPC for one more call. A call that arrives does so again.
void AcceptUnaryCall(CallHost& host, LeveeService& service);
void AcceptStreamCall(CallHost& host, LeveeService& service);
void AcceptDownloadCall(CallHost& host, LeveeService& service);
// These functions ask for one more call of each of their methods.
void AcceptUploadCalls(CallHost& host, LeveeService& service);
void AcceptControlCalls(CallHost& host, LeveeService& service);

// Takes a ProcessRequest apart, and empties the message. A refusal has been counted.
Expected<wire::Data> DecodeRequest(Engine& engine, grpc::ByteBuffer& message, v1::ProcessRequest& head);

}  // namespace levee::server
