// How a client reaches its servers, and what it asks of them.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace grpc {
class Channel;
}

namespace levee::client {

inline constexpr const char* kDefaultServer = "127.0.0.1:7400";

// The files are in PEM format. Naming any of them turns TLS on.
struct Tls {
  bool enabled = false;
  std::string ca_file;           // Who may sign the server's certificate. Empty for the system's authorities.
  std::string certificate_file;  // This client's own, with its key, for mutual TLS.
  std::string key_file;
  std::string server_name;  // The name in the server's certificate, if it is not the one in the address.

  bool on() const {
    return enabled || !ca_file.empty() || !certificate_file.empty() || !key_file.empty() || !server_name.empty();
  }
};

struct ClientOptions {
  // HOST:PORT or unix:PATH. Any of them must be able to answer any event.
  std::vector<std::string> servers = {kDefaultServer};
  Tls tls;

  // To each server. One connection carries far less than a server can take. Each has two calls in flight, and up
  // to eight where the way to the server is long.
  int connections = 4;
  // A batch leaves when it is this large or this old, or at once if no other is on its way.
  size_t batch_bytes = 2 << 20;
  size_t batch_events = 16384;
  std::chrono::microseconds batch_delay{2000};
  // Submit waits while this much is unanswered. A larger event goes alone.
  // It also waits while more events are unanswered than recent answers show will come back in time.
  size_t max_bytes_in_flight = 64 << 20;
  // This limits the answer to one batch.
  size_t max_response_bytes = size_t{8} << 30;
  // From Submit to the answer, all attempts included. With several servers, one attempt has a third of it at most.
  std::chrono::milliseconds timeout{60'000};

  // For a server inside this process: makes the channels, in place of `servers` and `tls`.
  std::function<std::shared_ptr<grpc::Channel>()> make_channel;

  // Whether to borrow shared memory from servers at unix:PATH, and send events and answers through it.
  bool shared_memory = true;
};

// What to do with events. `levee describe` lists the names.
struct Job {
  std::string pipeline;
  std::vector<std::string> tables;  // TABLE, TABLE.COLUMN or "all". None gives the pipeline's default.
  std::map<std::string, std::string> options;
  std::string conditions;       // The name of a set. Empty means "default".
  std::string conditions_hash;  // If given, a server whose set has other contents is passed over.
};

}  // namespace levee::client
