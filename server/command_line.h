#pragma once

#include <string>
#include <variant>
#include <vector>

namespace levee::server {

struct CommandLine {
  std::vector<std::string> listen{"127.0.0.1:7400"};
  std::string metrics_listen = "127.0.0.1:7401";
  std::string backend = "auto";
  std::string config_file;
  std::vector<std::string> conditions;  // Each entry is [NAME=]DIR.
  std::string capture_dir;
  std::string tls_certificate;
  std::string tls_key;
  std::string tls_client_ca;
  std::vector<std::string> admins;
  bool admin_loopback = false;
  bool allow_plaintext = false;
  bool fault_switches = false;
};

// Returns an exit status instead of the arguments after printing the help, the version, or what is wrong.
std::variant<CommandLine, int> ParseCommandLine(int argc, char** argv);

}  // namespace levee::server
