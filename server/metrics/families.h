#pragma once

#include <string>

#include "server/engine/engine.h"
#include "server/network/certificate_watch.h"

namespace levee::server {

// Returns the metrics in Prometheus's text format. The engine keeps the counts, so a scrape costs requests no more than
// one short lock.
std::string MetricsText(const Engine& engine, const CertificateWatch* tls);

}  // namespace levee::server
