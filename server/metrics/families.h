#pragma once

#include <string>

#include "server/base/certificate_watch.h"
#include "server/engine/engine.h"

namespace levee::server {

// In Prometheus's text format. The engine keeps the counts, so a scrape costs requests no more than one short lock.
std::string MetricsText(const Engine& engine, const CertificateWatch* tls);

}  // namespace levee::server
