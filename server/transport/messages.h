// These functions convert between the engine's values and the messages of the wire contract. They need Protobuf, but
// not gRPC.
#pragma once

#include "levee/v1/levee.pb.h"
#include "server/engine/engine.h"

namespace levee::server {

v1::DataType WireType(DataType type);
// The result points into `head`.
RequestSpec SpecOf(const v1::ProcessRequest& head);
// Returns the response without its data.
v1::ProcessResponse HeadOf(const Reply& reply);
// Returns the gRPC status code for the reason.
int CodeOf(Reason reason);

v1::DescribeResponse Describe(const Config& config);
v1::StatusResponse StatusOf(const Engine& engine);
v1::ConditionsInfo InfoOf(const ConditionsSet& set);
v1::CaptureInfo InfoOf(const capture::Entry& entry);

}  // namespace levee::server
