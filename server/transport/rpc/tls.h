#pragma once
#include <string>

namespace levee::server {

// The server's certificate and key, as text in PEM format.
struct TlsIdentity {
  std::string certificate;
  std::string key;
  std::string client_ca;  // If it is not empty, every client needs a certificate that this authority signed.

  bool on() const { return !certificate.empty(); }
};

// Empty paths give no TLS. Throws InvalidInput, which names the file that cannot be used.
TlsIdentity ReadTlsIdentity(const std::string& certificate_file, const std::string& key_file,
                            const std::string& client_ca_file);

}  // namespace levee::server
