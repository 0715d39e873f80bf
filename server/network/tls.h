#pragma once
#include <string>

namespace levee::server {

// The paths of files in PEM format.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;  // If it is not empty, every client needs a certificate that this authority signed.
};

// The text of those files.
struct TlsIdentity {
  bool operator==(const TlsIdentity&) const = default;

  std::string certificate;
  std::string key;
  std::string client_ca;
  int64_t expires_at = 0;  // The first certificate of the chain to expire does so then, in seconds since 1970.
};

// Throws InvalidInput, which names the file that cannot be used.
TlsIdentity ReadTlsIdentity(const TlsFiles& files);

}  // namespace levee::server
