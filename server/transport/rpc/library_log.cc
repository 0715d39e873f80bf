#include "server/transport/rpc/library_log.h"

#include <google/protobuf/stubs/common.h>

#include <string>

#include "server/base/log.h"

// Later versions of both libraries log through Abseil.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink.h>
#include <absl/log/log_sink_registry.h>

namespace levee::server {

void RouteLibraryLogs() {
  struct Sink : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      if (entry.log_severity() < absl::LogSeverity::kWarning) return;
      const bool protobuf = entry.source_filename().find("google/protobuf/") != std::string_view::npos;
      Log(Level::kWarning, protobuf ? "protobuf" : "grpc", {{"message", std::string(entry.text_message())}});
    }
  };
  static Sink sink;
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(&sink);
}

}  // namespace levee::server
#else
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>

namespace levee::server {

void RouteLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* line) { Log(Level::kWarning, "grpc", {{"message", line->message}}); });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel /*level*/, const char* /*file*/, int /*line*/, const std::string& message) {
        Log(Level::kWarning, "protobuf", {{"message", message}});
      });
}

}  // namespace levee::server
#endif
