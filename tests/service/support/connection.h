// A bare gRPC connection that sends serialised messages. Unlike the client library it never retries, splits or checks,
// so a test sees exactly what the server does.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

namespace levee::testing {

// gRPC's numbers.
enum Code {
  kOk = 0,
  kCancelled = 1,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kUnavailable = 14,
};

struct Outcome {
  int code = kOk;
  std::string message;
  uint32_t retry_after_ms = 0;
  std::string bytes;

  template <class Message>
  Message As() const {
    Message parsed;
    if (code != kOk || !parsed.ParseFromString(bytes)) throw std::runtime_error("the call failed: " + message);
    return parsed;
  }
};

// In PEM format, as text.
struct ClientTls {
  std::string ca;
  std::string key;
  std::string certificate;
};

// Each step waits until it is done.
class BareStream {
 public:
  virtual ~BareStream() = default;
  virtual bool Write(const std::string& message) = 0;
  virtual void WritesDone() = 0;
  virtual std::optional<std::string> Read() = 0;
  virtual Outcome Finish() = 0;
};

// A method without a leading slash is one of levee.v1.Levee. Calls that are left are cancelled at the end.
class Connection {
 public:
  static constexpr std::chrono::seconds kPatience{120};

  explicit Connection(const std::string& address, const std::optional<ClientTls>& tls = {});
  // Takes over a connected socket.
  explicit Connection(int socket);
  ~Connection();

  // Later unary calls are compressed, with "gzip" or "deflate".
  void Compress(const std::string& algorithm);

  Outcome Call(const std::string& method, const std::string& message, std::chrono::microseconds timeout = kPatience);
  // `done` runs on the connection's thread. The result cancels the call.
  std::function<void()> Start(const std::string& method, const std::string& message, std::chrono::microseconds timeout,
                              std::function<void(Outcome)> done);
  std::unique_ptr<BareStream> Open(const std::string& method = "ProcessStream");

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace levee::testing
