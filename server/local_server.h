// LocalServer runs the server's engine inside the calling process, with no port and no metrics listener.
#pragma once

#include <memory>
#include <string>
#include "server/base/start_errors.h"

namespace grpc {
class Channel;
}

namespace levee::server {

struct LocalOptions {
  std::string backend = "auto";  // The choices are auto, cuda, hip and cpu.
  std::string config_file;       // The file has the format of levee-server --config.
  std::string config_text;       // The text has the same format, and is applied after the file.
  std::string conditions_dir;  // The directory becomes the set "default". More sets can be loaded through the channel.
};

class LocalServer {
 public:
  // Returns when the engine is ready. Throws std::runtime_error, with a message of one line.
  explicit LocalServer(const LocalOptions& options);
  ~LocalServer();
  LocalServer(const LocalServer&) = delete;
  LocalServer& operator=(const LocalServer&) = delete;

  // Returns an in-process channel to the service levee.v1.Levee, on which every call is allowed.
  std::shared_ptr<grpc::Channel> NewChannel() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace levee::server
