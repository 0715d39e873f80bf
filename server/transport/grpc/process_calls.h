// The two calls of levee.v1 that bring events. They come as raw bytes on the completion queue, which spares Protobuf's
// copies and the hand-overs of gRPC's callback interface.
#pragma once

#include "levee/v1/service.grpc.pb.h"
#include "proto/wire.h"
#include "server/transport/rpc/call.h"

namespace levee::server {

using RawProcessService = v1::Levee::WithRawMethod_Process<
    v1::Levee::WithRawMethod_ProcessStream<v1::Levee::WithStreamedUnaryMethod_LoadConditions<v1::Levee::Service>>>;

// Each asks gRPC for one more call. A call that arrives does so again.
void AcceptUnaryCall(CallHost& host, RawProcessService& service);
void AcceptStreamCall(CallHost& host, RawProcessService& service);

// Takes a ProcessRequest apart, and empties the message. A refusal has been counted.
Expected<wire::Data> DecodeRequest(Engine& engine, grpc::ByteBuffer& message, v1::ProcessRequest& head);

}  // namespace levee::server
