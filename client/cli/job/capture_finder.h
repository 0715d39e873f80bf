// Finds captures, on disk or on a server.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/cli/commands.h"
#include "server/capture/capture_file.h"

namespace levee::client {

struct FoundCapture {
  std::string id;      // A path, or the server's name for it.
  std::string server;  // It is empty for a path.
  capture::Summary summary;
};

struct FoundCaptures {
  std::vector<FoundCapture> captures;  // The newest first.
  uint64_t total = 0;                  // A server lists only its newest.
};

// Those of the run and event that `arguments` names.
FoundCaptures FindCaptures(const ReplayArguments& arguments);

struct LoadedCapture {
  capture::Capture capture;
  ConditionsFiles conditions;
};

LoadedCapture Load(const FoundCapture& found, const ClientOptions& options);

// Writes it as a server's directory has it. Returns the capture's path.
std::filesystem::path Save(const LoadedCapture& loaded, const std::filesystem::path& directory);

}  // namespace levee::client
