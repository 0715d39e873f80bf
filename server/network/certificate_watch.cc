#include "server/network/certificate_watch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <stdexcept>
#include <utility>
#include "server/base/log.h"

namespace levee::server {
namespace {

constexpr Milliseconds kPeriod{1000};

// The descriptor keeps its number, and a reader of its path sees either the old text or the new.
void Replace(Descriptor& copy, const std::string& text) {
  Descriptor fresh(memfd_create("levee-tls", MFD_CLOEXEC));
  if (!fresh.valid() || write(fresh.get(), text.data(), text.size()) != std::ssize(text) ||
      (copy.valid() && dup3(fresh.get(), copy.get(), O_CLOEXEC) < 0))
    ThrowErrno("cannot keep the certificate in memory");
  if (!copy.valid()) copy = std::move(fresh);
}

}  // namespace

CertificateWatch::CertificateWatch(TlsFiles files) : files_(std::move(files)) {
  Adopt(ReadTlsIdentity(files_));
  ticker_.emplace(kPeriod, [this] { Reload(); });
}

std::string CertificateWatch::PathOf(const Descriptor& copy) { return fmt::format("/proc/self/fd/{}", copy.get()); }

void CertificateWatch::Adopt(TlsIdentity identity) {
  Replace(identity_copy_, identity.key + "\n" + identity.certificate);
  Replace(client_ca_copy_, identity.client_ca);
  expires_at_ = identity.expires_at;
  identity_ = std::move(identity);
}

void CertificateWatch::Reload() try {
  TlsIdentity identity = ReadTlsIdentity(files_);
  last_problem_.clear();
  if (identity == identity_) return;
  Adopt(std::move(identity));
  Log(Level::kInfo, "certificate_reloaded", {{"expires_at", expires_at()}});
} catch (const std::runtime_error& problem) {
  if (std::exchange(last_problem_, problem.what()) != problem.what())
    Log(Level::kWarning, "certificate_unusable", {{"cause", problem.what()}});
}

}  // namespace levee::server
