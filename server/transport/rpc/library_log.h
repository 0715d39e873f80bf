#pragma once

namespace levee::server {

// Makes what gRPC and Protobuf would print lines of our log. Call it once, before either is used.
void RouteLibraryLogs();

}  // namespace levee::server
