// Keeps the server's TLS identity up to date with its files.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include "server/base/descriptor.h"
#include "server/base/ticker.h"
#include "server/network/tls.h"

namespace levee::server {

// The watch reads the files each second, and adopts them if they have changed and pass the same checks as at start. So
// a renewal that is half done, or wrong, leaves the earlier identity in force.
class CertificateWatch {
 public:
  // Throws InvalidInput, which names the file that cannot be used.
  explicit CertificateWatch(TlsFiles files);

  // gRPC reloads only from files, so these are paths of checked copies in memory. The first holds the key and the
  // certificate. The second is empty unless clients need a certificate.
  std::string identity_path() const { return PathOf(identity_copy_); }
  std::string client_ca_path() const { return files_.client_ca.empty() ? "" : PathOf(client_ca_copy_); }

  // Returns when the certificate in force expires, in seconds since 1970. Any thread may ask.
  int64_t expires_at() const { return expires_at_; }

 private:
  static std::string PathOf(const Descriptor& copy);
  void Adopt(TlsIdentity identity);
  void Reload();

  const TlsFiles files_;
  Descriptor identity_copy_;
  Descriptor client_ca_copy_;
  std::atomic<int64_t> expires_at_ = 0;

  // After the start, only the ticker uses these fields.
  TlsIdentity identity_;
  std::string last_problem_;

  std::optional<Ticker> ticker_;
};

}  // namespace levee::server
