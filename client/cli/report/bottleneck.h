// Decides what bounded the rate of `levee bench`, from what the client and a server used while it ran.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "levee/v1/levee.pb.h"

namespace levee::client {

// Where the server is, as seen from the client.
enum class ServerPlace : uint8_t { kRemote, kLoopback, kUnixSocket, kThisProcess };

// The client's side of a run under full load.
struct ClientUsage {
  double seconds = 0;
  double cpu_seconds = 0;
  double submit_cpu_seconds = 0;  // It is the part of the one thread that submits.
  uint32_t cores = 1;
  double max_requests = 1;        // So many requests fit into the client's bytes in flight.
  double round_trip_seconds = 0;  // It is that of a call that asks for no work.
  ServerPlace server = ServerPlace::kRemote;
};

enum class Bottleneck : uint8_t { kUnknown, kNetwork, kServerCpu, kBus, kGpu, kClient };

struct Diagnosis {
  Bottleneck bottleneck = Bottleneck::kUnknown;
  std::vector<std::vector<std::string>> rows;  // Each has a label and a text. The figures come before the verdict.
};

// `before` and `after` are the server's status at both ends of the run, so they count its other callers too. The
// busiest part is the bottleneck if it was nearly always busy. If none was, they all waited for the network.
Diagnosis Diagnose(const ClientUsage& client, const v1::StatusResponse& before, const v1::StatusResponse& after);

}  // namespace levee::client
