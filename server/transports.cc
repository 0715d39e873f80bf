#include "server/transports.h"

#include <grpc/grpc.h>
#include <grpcpp/version_info.h>
#include <cstdlib>
#include <string>
#include <utility>
#include "proto/wire/unix_address.h"
#include "server/transport/grpc/health.h"
#include "server/transport/grpc/service.h"
#include "server/transport/kserve/kserve_call.h"
#include "server/transport/rpc/library_log.h"
#include "server/transport/rpc/tuning.h"
#include "server/transport/shared_memory/region_server.h"

namespace levee::server {

// gRPC has one age for all of a server's connections, so Unix sockets then get a server of their own. Their callers
// have no name to look up, and a call that is cut at the end of a connection would cost them their region.
Transports::Transports(Engine& engine, const std::vector<std::string>& addresses, const CertificateWatch* tls) {
  RpcServer::Options lasting{.tls = tls};
  RpcServer::Options aging{.tls = tls, .max_connection_age_ms = engine.config().max_connection_age_ms};
  const auto ages = [&](const std::string& address) {
    return aging.max_connection_age_ms > 0 && !address.starts_with(wire::kUnixPrefix);
  };
  for (const std::string& address : addresses) {
    (ages(address) ? aging : lasting).addresses.push_back(address);
    if (address.starts_with(wire::kUnixPrefix) && engine.config().region_count() > 0)
      transports_.push_back(
          std::make_unique<RegionServer>(engine.regions(), wire::RegionSocketOf(address), engine.config().socket_mode));
  }

  const auto start = [&](const RpcServer::Options& options) {
    std::vector<std::unique_ptr<RpcProtocol>> protocols;
    protocols.push_back(NewLeveeProtocol());
    protocols.push_back(NewHealthProtocol(engine.board()));
    protocols.push_back(NewKserveProtocol(engine));
    transports_.push_back(std::make_unique<RpcServer>(engine, options, std::move(protocols)));
    return static_cast<const RpcServer*>(transports_.back().get());
  };
  if (!lasting.addresses.empty() || aging.addresses.empty()) lasting_ = start(lasting);
  const RpcServer* aging_server = aging.addresses.empty() ? nullptr : start(aging);
  for (size_t aged = 0, lasted = 0; const std::string& address : addresses)
    addresses_.push_back(ages(address) ? aging_server->addresses()[aged++] : lasting_->addresses()[lasted++]);
}

void Transports::Drain(Milliseconds grace) {
  const auto deadline = Clock::now() + grace;
  for (const auto& transport : transports_) transport->Drain();
  for (const auto& transport : transports_) transport->AwaitQuiet(deadline);
}

std::shared_ptr<grpc::Channel> Transports::NewInProcessChannel() const { return lasting_->NewInProcessChannel(); }

void PrepareProcessForServing() {
  TuneAllocator();
#if GRPC_CPP_VERSION_MINOR > 51
  // Callers on a Unix socket are told apart by the descriptor in gRPC's name for them. Newer versions than Debian's
  // give them all the same name, unless this feature is off.
  const char* features = std::getenv("GRPC_EXPERIMENTS");
  setenv("GRPC_EXPERIMENTS", (std::string(features ? features : "") + ",-event_engine_for_all_other_endpoints").c_str(),
         1);
#endif
  RouteLibraryLogs();
  grpc_init();  // grpc_init is never undone: after a write that had to wait, gRPC can take ten seconds to shut down.
}

}  // namespace levee::server
