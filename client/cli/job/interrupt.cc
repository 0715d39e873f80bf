#include "client/cli/job/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace levee::client {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<bool> reading = false;

// A signal that comes just before a read does not end it, so an alarm follows each second until reading has stopped.
void KeepInterrupting(int /*signal*/) {
  if (reading) alarm(1);
}

void Handle(int signal, void (*handler)(int), unsigned flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  sigaction(signal, &action, nullptr);
}

}  // namespace

InterruptibleReading::InterruptibleReading() {
  reading = true;
  Handle(SIGALRM, KeepInterrupting, 0);
  Handle(
      SIGINT,
      [](int signal) {
        interrupted = true;
        KeepInterrupting(signal);
      },
      SA_RESETHAND);
}

InterruptibleReading::~InterruptibleReading() {
  reading = false;
  alarm(0);
}

bool WasInterrupted() { return interrupted; }

}  // namespace levee::client
