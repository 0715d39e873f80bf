// A worker holds a device, and runs the batches that the front end sends.
#pragma once

#include "server/base/message_socket.h"

namespace levee::server {

// A program that starts worker processes gets this as its only argument, and then calls WorkerMain.
inline constexpr const char* kWorkerArgument = "--worker";
inline constexpr int kWorkerControlDescriptor = 3;

[[noreturn]] void WorkerMain();

// Runs a worker inside the calling process. Returns when the front end has closed every socket.
void RunWorker(const MessageSocket& control);

}  // namespace levee::server
