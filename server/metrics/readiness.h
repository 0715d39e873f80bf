#pragma once

#include <fcntl.h>
#include <ctime>
#include <optional>
#include <string_view>
#include "server/base/descriptor.h"
#include "server/engine/engine.h"
#include "server/network/certificate_watch.h"

namespace levee::server {

// Why a new caller would not be answered. It is empty if one would. `tls` may be null.
inline std::optional<std::string_view> WhyNotReady(const Engine& engine, const CertificateWatch* tls) {
  const EngineState state = engine.state();
  if (state != EngineState::kReady) return kEngineStateNames.at(static_cast<size_t>(state));
  if (tls != nullptr && tls->expires_at() <= std::time(nullptr)) return "the certificate has expired";
  if (!Descriptor(open("/", O_PATH | O_CLOEXEC)).valid()) return "no descriptor is left for a new connection";
  return std::nullopt;
}

}  // namespace levee::server
