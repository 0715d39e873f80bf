#include "server/network/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>
#include <algorithm>
#include <array>
#include <ctime>
#include <memory>
#include <vector>
#include "common/invalid_input.h"
#include "server/base/host.h"

namespace levee::server {
namespace {

constexpr uint64_t kMaxPemBytes = 1 << 20;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> Reading(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_vfree};
}

// Says why the certificate cannot be used now. The text is empty if it can.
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

// Returns at least one certificate, or throws InvalidInput.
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

TlsIdentity ReadTlsIdentity(const TlsFiles& files) {
  const auto& [certificate_file, key_file, client_ca_file] = files;
  TlsIdentity identity{ReadWholeFile(certificate_file, kMaxPemBytes), ReadWholeFile(key_file, kMaxPemBytes)};
  const std::vector<Owned<X509>> chain = CertificatesIn(certificate_file, identity.certificate);
  identity.expires_at = INT64_MAX;
  for (const Owned<X509>& link : chain) {
    RequireInDate(certificate_file, *link);
    std::tm until{};
    ASN1_TIME_to_tm(X509_get0_notAfter(link.get()), &until);
    identity.expires_at = std::min<int64_t>(identity.expires_at, timegm(&until));
  }
  const Owned<X509>& certificate = chain.front();
  std::string no_passphrase;  // Without an empty passphrase, OpenSSL would ask for one at the terminal.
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

}  // namespace levee::server
