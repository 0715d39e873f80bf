// gRPC channels with the settings that large requests and long runs need.
#pragma once

#include <memory>
#include <string>

#include "client/library/options.h"
#include "client/library/result.h"

namespace levee::client {

// With kWatched, the channel follows the server's health service and is not ready unless the server is.
enum class Health : bool { kIgnored, kWatched };

// A connection of its own. Throws std::invalid_argument if a file for TLS cannot be used.
std::shared_ptr<grpc::Channel> OpenChannel(const ClientOptions& options, const std::string& address, Health health);

// Adds the address and the likely cause to what gRPC says about a server that it could not reach.
CallError ExplainFailure(const ClientOptions& options, const std::string& address, int code,
                         const std::string& message);

// The addresses to open channels to.
std::vector<std::string> AddressesOf(const ClientOptions& options);

}  // namespace levee::client
