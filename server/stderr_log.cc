#include "server/stderr_log.h"

#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "server/base/log.h"

namespace levee::server {

StderrLog::StderrLog() {
  constexpr size_t kWaitingLines = 1024;
  const auto writer = std::make_shared<spdlog::details::thread_pool>(kWaitingLines, 1);
  const auto logger = std::make_shared<spdlog::async_logger>("levee", std::make_shared<spdlog::sinks::stderr_sink_mt>(),
                                                             writer, spdlog::async_overflow_policy::overrun_oldest);
  logger->set_pattern("%v");
  SetLogSink([logger](const std::string& line) { logger->log(spdlog::level::info, spdlog::string_view_t(line)); });
  writer_ = writer;
}

StderrLog::~StderrLog() { SetLogSink(nullptr); }

}  // namespace levee::server
