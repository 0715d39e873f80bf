#include "server/command_line.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "server/base/host.h"

namespace levee::server {

std::variant<CommandLine, int> ParseCommandLine(int argc, char** argv) {
  CommandLine given;
  CLI::App app("Reconstructs raw detector events on a GPU, for callers over gRPC.", "levee-server");
  app.set_version_flag("--version", "levee-server " + BuildName());
  const auto option = [&app](const char* name, auto& value, const char* type, const char* help) {
    return app.add_option(name, value, help)->type_name(type)->allow_extra_args(false);
  };
  option("--listen", given.listen, "ADDR", "HOST:PORT or unix:PATH; may be repeated. Port 0 takes a free one")
      ->default_str(given.listen.front());
  option("--metrics-listen", given.metrics_listen, "ADDR", "HOST:PORT for /metrics, /ready and /live, or none")
      ->capture_default_str();
  option("--backend", given.backend, "NAME", "auto, cuda, hip or cpu")->capture_default_str();
  option("--config", given.config_file, "FILE", "Capacities and times, in Protobuf text format");
  option("--conditions", given.conditions, "[NAME=]DIR",
         "A set of conditions; may be repeated. NAME is default unless given");
  option("--capture-dir", given.capture_dir, "DIR", "Save degraded and failed events here");
  CLI::Option* certificate =
      option("--tls-cert", given.tls_certificate, "FILE", "Speak TLS, with this certificate chain");
  option("--tls-key", given.tls_key, "FILE", "Its private key")->needs(certificate);
  certificate->needs("--tls-key");
  option("--tls-client-ca", given.tls_client_ca, "FILE",
         "Take only clients with a certificate signed by this authority")
      ->needs(certificate);
  option("--admin", given.admins, "NAME",
         "A client certificate that may load conditions and read captures; may be repeated")
      ->needs("--tls-client-ca");
  app.add_flag("--admin-loopback", given.admin_loopback, "Allow that to every caller on 127.0.0.1 and ::1");
  app.add_flag("--allow-plaintext", given.allow_plaintext, "Allow listening beyond loopback without TLS");
  app.add_flag("--enable-fault-switches", given.fault_switches, "For drills only: lets callers bring down workers");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& shown) {
    return app.exit(shown);
  } catch (const CLI::ParseError& error) {
    std::cerr << "levee-server: " << error.what() << "; see levee-server --help\n";
    return 2;
  }
  return given;
}

}  // namespace levee::server
