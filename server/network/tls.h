#pragma once
#include <string>

namespace levee::server {

// Each path names a file in PEM format.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;  // If this path is given, every client needs a certificate that this authority signed.
};

// A TlsIdentity holds the text of the TlsFiles.
struct TlsIdentity {
  bool operator==(const TlsIdentity&) const = default;

  std::string certificate;
  std::string key;
  std::string client_ca;
  int64_t expires_at = 0;  // The time is the earliest expiry in the chain, in seconds since 1970.
};

// Throws InvalidInput, which names the file that cannot be used.
TlsIdentity ReadTlsIdentity(const TlsFiles& files);

}  // namespace levee::server
