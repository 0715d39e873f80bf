#pragma once

namespace levee::server {

// Sends the messages of gRPC and Protobuf to the server's log. Call it once, before either library is used.
void RouteLibraryLogs();

}  // namespace levee::server
