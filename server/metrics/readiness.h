#pragma once

#include <ctime>
#include <optional>
#include <string_view>
#include "server/engine/engine.h"
#include "server/network/certificate_watch.h"

namespace levee::server {

// Says why a new caller would not be answered, or returns nothing if the server is ready. `tls` may be null.
inline std::optional<std::string_view> WhyNotReady(const Engine& engine, const CertificateWatch* tls) {
  const EngineState state = engine.state();
  if (state != EngineState::kReady) return kEngineStateNames.at(static_cast<size_t>(state));
  if (tls != nullptr && tls->expires_at() <= std::time(nullptr)) return "the certificate has expired";
  return std::nullopt;
}

}  // namespace levee::server
