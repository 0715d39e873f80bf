#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <cstdint>
#include "server/admission/message_memory.h"

namespace levee::server {

// Refuses a message of more than `max_bytes`, and replaces a compressed one by its contents. gRPC itself would unpack
// any amount. The unpacked bytes are charged to the caller for as long as they last.
Expected<void> Unpack(grpc::ByteBuffer& message, uint64_t max_bytes, const Caller& caller, MessageMemory& memory);

}  // namespace levee::server
