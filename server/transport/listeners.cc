#include "server/transport/listeners.h"

#include <netdb.h>
#include <netinet/in.h>
#include <openssl/pem.h>
#include <openssl/x509.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <charconv>
#include <cstring>
#include <filesystem>
#include <memory>

#include <openssl/err.h>
#include <algorithm>
#include <ctime>
#include "common/invalid_input.h"
#include "server/base/descriptor.h"
#include "server/base/host.h"

namespace levee::server {
namespace {

constexpr uint64_t kMaxPemBytes = 1 << 20;

[[noreturn]] void CannotListen(const std::string& address, const std::string& cause) {
  throw InvalidInput("cannot listen on " + address + ": " + cause);
}

// gRPC would remove the socket of a running server, and take its place.
void CheckUnixAddress(const std::string& address, int type) {
  const std::string path = wire::PathOf(address);
  sockaddr_un place{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(place.sun_path)) {
    CannotListen(address, "the path needs 1 to " + std::to_string(sizeof(place.sun_path) - 1) + " bytes");
  }
  path.copy(place.sun_path, path.size());
  const auto* generic = reinterpret_cast<const sockaddr*>(&place);
  const Descriptor probe(socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (std::error_code ignored; std::filesystem::is_socket(path, ignored)) {
    if (connect(probe.get(), generic, sizeof(place)) != 0 && errno == ECONNREFUSED) return;
    CannotListen(address, "another program listens there");
  }
  if (bind(probe.get(), generic, sizeof(place)) != 0) {
    CannotListen(address, errno == EADDRINUSE ? "that is a file" : std::strerror(errno));
  }
  unlink(path.c_str());
}

bool IsLoopback(const addrinfo& place) {
  if (place.ai_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(place.ai_addr)->sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in*>(place.ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

// 0, or why it cannot be bound.
int TryBind(const addrinfo& place) {
  const Descriptor probe(socket(place.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  return bind(probe.get(), place.ai_addr, place.ai_addrlen) == 0 ? 0 : errno;
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> Reading(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_vfree};
}

// Why the certificate cannot be used now. Empty if it can.
std::string DateProblem(const X509& certificate) {
  const auto text = [](const ASN1_TIME* time) {
    std::tm parts{};
    std::array<char, 32> letters{};
    ASN1_TIME_to_tm(time, &parts);
    return std::string(letters.data(), std::strftime(letters.data(), letters.size(), "%F %T UTC", &parts));
  };
  const ASN1_TIME* from = X509_get0_notBefore(&certificate);
  const ASN1_TIME* until = X509_get0_notAfter(&certificate);
  if (X509_cmp_current_time(until) < 0) return "expired on " + text(until);
  return X509_cmp_current_time(from) > 0 ? "is not valid before " + text(from) : "";
}

// There is at least one.
std::vector<Owned<X509>> CertificatesIn(const std::string& file, const std::string& text) {
  const Owned<BIO> reader = Reading(text);
  std::vector<Owned<X509>> certificates;
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, nullptr, nullptr))
    certificates.emplace_back(next, X509_free);
  ERR_clear_error();  // The end of the text counts as an error.
  if (certificates.empty()) throw InvalidInput(file + " holds no certificate in PEM format");
  return certificates;
}

void RequireInDate(const std::string& file, const X509& certificate) {
  if (const std::string problem = DateProblem(certificate); !problem.empty()) {
    throw InvalidInput("the certificate in " + file + " " + problem + ", so no caller could connect; renew it");
  }
}

}  // namespace

TlsIdentity ReadTlsIdentity(const std::string& certificate_file, const std::string& key_file,
                            const std::string& client_ca_file) {
  if (certificate_file.empty()) return {};
  TlsIdentity identity{ReadWholeFile(certificate_file, kMaxPemBytes), ReadWholeFile(key_file, kMaxPemBytes)};
  const std::vector<Owned<X509>> chain = CertificatesIn(certificate_file, identity.certificate);
  for (const Owned<X509>& link : chain) RequireInDate(certificate_file, *link);
  const Owned<X509>& certificate = chain.front();
  std::string no_passphrase;  // Or OpenSSL would ask for one at the terminal.
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Reading(identity.key).get(), nullptr, nullptr, no_passphrase.data()), EVP_PKEY_free);
  if (!key) throw InvalidInput(key_file + " holds no private key in PEM format without a passphrase");
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    throw InvalidInput(key_file + " is not the key of the certificate in " + certificate_file);
  }
  if (!client_ca_file.empty()) {
    identity.client_ca = ReadWholeFile(client_ca_file, kMaxPemBytes);
    // A bundle may keep an old authority beside the current one.
    const std::vector<Owned<X509>> authorities = CertificatesIn(client_ca_file, identity.client_ca);
    if (std::ranges::none_of(authorities, [](const auto& authority) { return DateProblem(*authority).empty(); })) {
      RequireInDate(client_ca_file, *authorities.front());
    }
  }
  return identity;
}

void CheckListenAddress(const std::string& address, bool may_leave_host) {
  if (address.starts_with(wire::kUnixPrefix)) {
    CheckUnixAddress(address, SOCK_STREAM);
    return CheckUnixAddress(std::string(wire::kUnixPrefix) + wire::RegionSocketOf(address), SOCK_SEQPACKET);
  }
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  const std::string port = colon == std::string::npos ? "" : address.substr(colon + 1);
  uint16_t number = 0;
  const auto [end, fault] = std::from_chars(port.data(), port.data() + port.size(), number);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (host.empty() || fault != std::errc() || *end != '\0' || (!bracketed && host.find(':') != std::string::npos)) {
    CannotListen(address, "an address is HOST:PORT, [IPV6]:PORT or unix:PATH, with a port of 0 to 65535");
  }
  if (bracketed) host = host.substr(1, host.size() - 2);

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found))
    CannotListen(address, gai_strerror(error));
  const Owned<addrinfo> places(found, freeaddrinfo);
  for (const addrinfo* place = found; place != nullptr; place = place->ai_next) {
    if (!may_leave_host && !IsLoopback(*place)) {
      CannotListen(address, "it reaches beyond this host without TLS, which needs --allow-plaintext");
    }
  }
  // gRPC is content with one address of a name, even if another server has the rest.
  int error = EADDRNOTAVAIL;
  for (const addrinfo* place = found; place != nullptr && error != EADDRINUSE; place = place->ai_next) {
    if (const int own = TryBind(*place); error != 0 || own == EADDRINUSE) error = own;
  }
  if (error != 0) CannotListen(address, error == EADDRINUSE ? "the port is already in use" : std::strerror(error));
}

std::string WithPort(const std::string& address, int port) {
  return address.starts_with(wire::kUnixPrefix) ? address
                                                : address.substr(0, address.rfind(':') + 1) + std::to_string(port);
}

}  // namespace levee::server
