#include "server/base/log.h"

#include <array>
#include <ctime>
#include <map>
#include <utility>

#include <fmt/chrono.h>
#include <chrono>
#include <nlohmann/json.hpp>
#include "common/mutex.h"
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
  Mutex mutex{LockRank::kLog};
  std::function<void(const std::string&)> sink LEVEE_GUARDED_BY(mutex);
  std::map<std::string_view, Allowance> allowances LEVEE_GUARDED_BY(mutex);
};

// The logger is never destroyed, since a library's thread may log while the program exits.
Logger& TheLogger() {
  static auto* const kLogger = new Logger;
  return *kLogger;
}

std::string UtcNow() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(now.tv_sec), now.tv_nsec / 1'000'000);
}

}  // namespace

// Bytes that are no UTF-8 become the replacement character, so the line is valid JSON whatever the text is.
LogField::LogField(std::string_view name, std::string_view text)
    : key(name),
      json(nlohmann::json(text.substr(0, kMaxLogText))
               .dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace)) {}

void Log(Level level, std::string_view event, const std::vector<LogField>& fields) {
  constexpr std::array<std::string_view, 3> kLevels{"info", "warning", "error"};
  Logger& logger = TheLogger();
  const MutexLock lock(logger.mutex);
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
  const MutexLock lock(logger.mutex);
  logger.sink = std::move(sink);
}

}  // namespace levee::server
