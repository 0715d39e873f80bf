#include "server/base/log.h"

#include <array>
#include <cstdio>
#include <ctime>
#include <map>
#include <mutex>
#include <utility>

#include "server/base/clock.h"

namespace levee::server {
namespace {

constexpr std::chrono::seconds kWindow{10};

struct Allowance {
  Clock::time_point renewed_at;
  int lines_left = 0;
  uint64_t suppressed = 0;
};

struct Logger {
  std::mutex mutex;
  std::function<void(const std::string&)> sink;
  std::map<std::string_view, Allowance> allowances;
};

// Never destroyed, since a library's thread may log while the program exits.
Logger& TheLogger() {
  static auto* const kLogger = new Logger;
  return *kLogger;
}

std::string UtcNow() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm parts{};
  gmtime_r(&now.tv_sec, &parts);
  std::array<char, 48> text{};
  const size_t size = std::strftime(text.data(), text.size(), "%FT%T", &parts);
  std::snprintf(text.data() + size, text.size() - size, ".%03ldZ", now.tv_nsec / 1'000'000);
  return text.data();
}

}  // namespace

// Every byte outside printable ASCII is escaped, so the line is valid JSON even if the text is no UTF-8.
LogField::LogField(std::string_view name, std::string_view text) : key(name), json("\"") {
  for (const char letter : text.substr(0, kMaxLogText)) {
    if (letter == '"' || letter == '\\') json += '\\';
    if (letter >= ' ' && letter <= '~') {
      json += letter;
    } else {
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\u%04x", static_cast<unsigned char>(letter));
      json += escape.data();
    }
  }
  json += '"';
}

void Log(Level level, std::string_view event, const std::vector<LogField>& fields) {
  constexpr std::array<std::string_view, 3> kLevels{"info", "warning", "error"};
  Logger& logger = TheLogger();
  const std::lock_guard lock(logger.mutex);
  if (!logger.sink) return;
  Allowance& allowance = logger.allowances[event];
  if (const auto now = Clock::now(); now >= allowance.renewed_at) {
    allowance.renewed_at = now + kWindow;
    allowance.lines_left = kLogBurst;
  }
  if (allowance.lines_left == 0) {
    ++allowance.suppressed;
    return;
  }
  --allowance.lines_left;

  std::string line;
  const auto add = [&line](const LogField& field) {
    line.append(line.empty() ? "{\"" : ",\"").append(field.key).append("\":").append(field.json);
  };
  add({"time", UtcNow()});
  add({"level", kLevels.at(static_cast<size_t>(level))});
  add({"event", event});
  for (const LogField& field : fields) add(field);
  if (allowance.suppressed > 0) add({"suppressed", std::exchange(allowance.suppressed, 0)});
  logger.sink(line + "}");
}

void SetLogSink(std::function<void(const std::string&)> sink) {
  Logger& logger = TheLogger();
  const std::lock_guard lock(logger.mutex);
  logger.sink = std::move(sink);
}

}  // namespace levee::server
