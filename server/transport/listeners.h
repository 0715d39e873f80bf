// Where a server listens, and who may do what there.
#pragma once

#include <string>
#include <vector>

#include "proto/wire/unix_address.h"

namespace levee::server {

// In PEM format, as text.
struct TlsIdentity {
  std::string certificate;
  std::string key;
  std::string client_ca;  // If not empty, every client needs a certificate that it signed.

  bool on() const { return !certificate.empty(); }
};

// Empty paths give no TLS. Throws InvalidInput, which names the file that cannot be used.
TlsIdentity ReadTlsIdentity(const std::string& certificate_file, const std::string& key_file,
                            const std::string& client_ca_file);

// Who may change the server and read its captures, besides callers on a Unix socket.
struct AdminRules {
  std::vector<std::string> certificate_names;
  bool loopback = false;
  bool everyone = false;  // For a server that has only callers in its own process.
};

// Takes HOST:PORT or unix:PATH. Throws InvalidInput if the address is malformed, taken or not this host's, or if it
// reaches beyond loopback without `may_leave_host`.
void CheckListenAddress(const std::string& address, bool may_leave_host);

// The same host with the port that was bound, which differs if the address asked for port 0.
std::string WithPort(const std::string& address, int port);

}  // namespace levee::server
