#include "server/supervision/worker_process.h"

#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include <fmt/core.h>
#include "server/worker/worker.h"

namespace levee::server {
namespace {

constexpr std::chrono::seconds kExitTimeout{10};

// /proc/self/exe is the running build even after an upgrade has replaced the file.
int Spawn(const MessageSocket& control) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, control.descriptor(), kWorkerControlDescriptor);
  std::string name = "levee-worker";
  std::string argument = kWorkerArgument;
  const std::array<char*, 3> arguments{name.data(), argument.data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start a worker process");
  return pid;
}

}  // namespace

WorkerProcess::WorkerProcess(Isolation isolation, std::pair<MessageSocket, MessageSocket> ends)
    : control_(std::move(ends.first)) {
  if (isolation == Isolation::kProcess) {
    pid_ = Spawn(ends.second);
  } else {
    thread_ = std::thread([far_end = std::move(ends.second)] { RunWorker(far_end); });
  }
}

WorkerProcess::End WorkerProcess::Stop() {
  control_.Close();
  if (thread_.joinable()) thread_.join();
  if (pid_ != 0) end_ = Kill(std::exchange(pid_, 0));
  return end_;
}

WorkerProcess::End WorkerProcess::Kill(int pid) {
  kill(pid, SIGKILL);
  int status = 0;
  const auto deadline = Clock::now() + kExitTimeout;
  while (waitpid(pid, &status, WNOHANG) == 0) {
    if (Clock::now() > deadline) return {.gone = false, .how = "it cannot be killed"};
    std::this_thread::sleep_for(Milliseconds(1));
  }
  if (!WIFSIGNALED(status)) return {.how = fmt::format("it exited with status {}", WEXITSTATUS(status))};
  const int signal = WTERMSIG(status);
  // SIGBUS is left out: that is how a host reports bad memory.
  return {
      .crashed = signal == SIGSEGV || signal == SIGILL || signal == SIGFPE || signal == SIGABRT || signal == SIGTRAP,
      .how = fmt::format("it died of signal {} ({})", signal, strsignal(signal))};
}

}  // namespace levee::server
