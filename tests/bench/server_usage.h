// What a server has used so far, by its own status and by the system's account.
#pragma once

#include <unistd.h>

#include <sstream>
#include <stdexcept>
#include <string>

#include "tests/service/support/calls.h"

namespace levee::bench {

// The time of all threads of a process, in the program and in the kernel. It moves in ticks of about 10 ms.
inline double CpuSecondsOf(int64_t pid) {
  const std::string stat = testing::ReadFile("/proc/" + std::to_string(pid) + "/stat");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  constexpr int kFieldsBeforeTimes = 11;  // They are counted from the end of the name, as proc(5) lists them.
  std::string skipped;
  for (int field = 0; field < kFieldsBeforeTimes; ++field) fields >> skipped;
  double user = 0;
  double system = 0;
  if (!(fields >> user >> system)) throw std::runtime_error("cannot read the CPU time of a process");
  return (user + system) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

inline v1::PipelineStatus PipelineStatusOf(const testing::ServerProcess& server, const std::string& name) {
  const v1::StatusResponse status = testing::StatusOf(server);
  for (const v1::PipelineStatus& pipeline : status.pipelines()) {
    if (pipeline.name() == name) return pipeline;
  }
  throw std::runtime_error("the server has no pipeline " + name);
}

}  // namespace levee::bench
