// Finds captures, on disk or on a server.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/cli/commands.h"
#include "server/capture/capture_file.h"

namespace levee::client {

struct FoundCapture {
  std::string id;      // The id is a path, or the server's name for the capture.
  std::string server;  // The server is empty for a capture on disk.
  capture::Summary summary;
};

struct FoundCaptures {
  std::vector<FoundCapture> captures;  // The newest capture comes first.
  uint64_t total = 0;                  // The total can exceed the list, since a server lists only its newest captures.
};

// Finds the captures of the run and event that `arguments` names.
FoundCaptures FindCaptures(const ReplayArguments& arguments);

struct LoadedCapture {
  capture::Capture capture;
  ConditionsFiles conditions;
};

LoadedCapture Load(const FoundCapture& found, const ClientOptions& options);

// Writes the capture and its conditions as a server's directory has them. Returns the capture's path.
std::filesystem::path Save(const LoadedCapture& loaded, const std::filesystem::path& directory);

}  // namespace levee::client
