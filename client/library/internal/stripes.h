// Moves one large event, or its answer, over several connections to the same server at once.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include "client/library/internal/process_call.h"

namespace levee::client {

// A chunk of a request has this size, which fits the smallest limit on messages that a server can have.
inline constexpr size_t kChunkBytes = 512 << 10;

// Both functions return false if a stripe failed, as behind a balancer that gives each connection another server.
bool UploadStripes(const ProcessCall& call, const std::string& key);
bool DownloadStripes(const ProcessCall& call, const std::string& key, std::span<std::byte> answer);

}  // namespace levee::client
