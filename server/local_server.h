// The server's engine inside the calling process, with no port and no metrics listener.
#pragma once

#include <memory>
#include <string>
#include "server/base/start_errors.h"

namespace grpc {
class Channel;
}

namespace levee::server {

struct LocalOptions {
  std::string backend = "auto";  // auto, cuda, hip or cpu.
  std::string config_file;       // As for levee-server --config.
  std::string config_text;       // The same format, applied after the file.
  std::string conditions_dir;    // Becomes the set "default". More can be loaded through the channel.
};

class LocalServer {
 public:
  // Returns when the engine is ready. Throws std::runtime_error, with a message of one line.
  explicit LocalServer(const LocalOptions& options);
  ~LocalServer();
  LocalServer(const LocalServer&) = delete;
  LocalServer& operator=(const LocalServer&) = delete;

  // An in-process channel to the service levee.v1.Levee, on which every call is allowed.
  std::shared_ptr<grpc::Channel> NewChannel() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace levee::server
