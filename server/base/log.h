// The server's log has one JSON object a line. It never blocks its caller, and is silent until a sink is set.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace levee::server {

enum class Level : uint8_t { kInfo, kWarning, kError };

struct LogField {
  // `text` may hold any bytes. They are escaped, and cut at kMaxLogText.
  LogField(std::string_view name, std::string_view text);
  template <class Number>
  requires std::is_arithmetic_v<Number> LogField(std::string_view name, Number number)
      : key(name), json(std::to_string(number)) {}

  std::string_view key;
  std::string json;
};

inline constexpr size_t kMaxLogText = 1024;
// Each kind of event logs at most this many lines in ten seconds. The next line that passes says how many were left
// out.
inline constexpr int kLogBurst = 20;

// `event` is a literal, such as "worker_fault".
void Log(Level level, std::string_view event, const std::vector<LogField>& fields = {});

// `sink` gets each line, and must not block. An empty one silences the log.
void SetLogSink(std::function<void(const std::string&)> sink);

}  // namespace levee::server
