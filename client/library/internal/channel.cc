#include "client/library/internal/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "proto/wire/unix_address.h"

namespace levee::client {
namespace {

// round_robin also spreads calls over all the addresses of one DNS name.
constexpr const char* kWatchHealth =
    R"({"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}})";

std::string ReadPem(const std::string& path, const std::string& label) {
  if (path.empty()) return {};
  const std::ifstream file(path);
  if (!file) throw std::invalid_argument("cannot read " + path + ": " + std::strerror(errno));
  std::ostringstream text;
  text << file.rdbuf();
  if (text.view().find(label + "-----") == std::string::npos) {
    throw std::invalid_argument(path + " holds no " + label + " in PEM format");
  }
  return text.str();
}

std::shared_ptr<grpc::ChannelCredentials> CredentialsOf(const Tls& tls) {
  if (!tls.on()) return grpc::InsecureChannelCredentials();
  if (tls.certificate_file.empty() != tls.key_file.empty()) {
    throw std::invalid_argument("mutual TLS needs both the client's certificate and its key");
  }
  return grpc::SslCredentials({ReadPem(tls.ca_file, "CERTIFICATE"), ReadPem(tls.key_file, "PRIVATE KEY"),
                               ReadPem(tls.certificate_file, "CERTIFICATE")});
}

grpc::ChannelArguments ArgumentsOf(const Tls& tls, Health health) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Otherwise all channels share one connection.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);             // gRPC's own stop at 256 KiB; the sender has ours.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);          // A site's web proxy is no way for event data.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);             // The default stays away for two minutes.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);  // The default finds a new pod 30 s late.
  // Pings end the calls to a frozen server, which one name may hide among sound ones.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20);
  if (health == Health::kWatched) arguments.SetServiceConfigJSON(kWatchHealth);
  if (!tls.server_name.empty()) arguments.SetSslTargetNameOverride(tls.server_name);
  return arguments;
}

// A server's own socket has no TLS, and may stand in one list with remote servers that have.
Tls TlsFor(const ClientOptions& options, const std::string& address) {
  const auto is_local = [](const std::string& at) { return at.starts_with(wire::kUnixPrefix); };
  return is_local(address) && !std::ranges::all_of(options.servers, is_local) ? Tls{} : options.tls;
}

std::string LikelyCause(const Tls& tls, const std::string& message) {
  const auto says = [&](const char* words) { return message.find(words) != std::string::npos; };
  if (says("Connection refused") || says("No such file")) return "nothing listens there. Is levee-server running?";
  if (says("Permission denied")) return "this user may not write to its socket. See the server's setting socket_mode.";
  if (says("DNS resolution failed")) return "the host's name is not known.";
  if (says("unhealthy")) return "it is not ready.";
  if (says("not in peer certificate")) return "its certificate is for another name.";
  if (!tls.key_file.empty() && says("empty address list"))
    return "this client's key has a passphrase, or does not belong to its certificate.";
  if (!says("failed to connect")) return {};
  if (!tls.on()) return "the connection failed. Does it need TLS?";
  return "the connection failed. Does it speak TLS, is its certificate signed by the authority given here, and does "
         "it accept this client's certificate?";
}

}  // namespace

std::shared_ptr<grpc::Channel> OpenChannel(const ClientOptions& options, const std::string& address, Health health) {
  if (options.make_channel) return options.make_channel();
  const Tls tls = TlsFor(options, address);
  return grpc::CreateCustomChannel(address, CredentialsOf(tls), ArgumentsOf(tls, health));
}

CallError ExplainFailure(const ClientOptions& options, const std::string& address, int code,
                         const std::string& message) {
  if (code == grpc::StatusCode::DEADLINE_EXCEEDED) {
    return {code, "the server at " + address + " did not answer in time (" + message + ")"};
  }
  if (code == grpc::StatusCode::UNIMPLEMENTED && message.empty()) {
    return {code, "the server at " + address + " does not know this call. Is it a Levee server?"};
  }
  if (code != grpc::StatusCode::UNAVAILABLE) return {code, message};
  const std::string cause = LikelyCause(TlsFor(options, address), message);
  const std::string detail = cause.empty() ? message : cause + " (" + message + ")";
  return {code, "cannot use the server at " + address + ": " + detail};
}

std::vector<std::string> AddressesOf(const ClientOptions& options) {
  return options.make_channel ? std::vector<std::string>{"this process"} : options.servers;
}

}  // namespace levee::client
