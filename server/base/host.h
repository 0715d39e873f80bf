// These functions report on this build, this host and its files.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace levee::server {

std::string_view Version();
// Returns the version, the compiler, and the linker's build id of the running program.
std::string BuildName();

// Returns the number of cores that this process may use.
uint32_t HostCores();
// Returns the number of threads that read the sockets and copy each request into the pool.
inline uint32_t PollingThreads() { return std::clamp(HostCores() / 2, 2U, 16U); }
// Returns the host's memory, or the limit of the control group if that is less.
uint64_t HostMemoryBytes();
// Returns the proportional set size (PSS), which divides each shared page among the processes that map it. The result
// is 0 if the process is gone.
uint64_t ResidentBytes(int pid);

// Throws InvalidInput if the file cannot be read or has more than `max_bytes`.
std::string ReadWholeFile(const std::filesystem::path& path, uint64_t max_bytes);

// Returns the hash of the concatenated parts, in hex.
std::string Sha256(std::span<const std::string_view> parts);

// Returns 128 random bits as text. A caller may show nothing but a key, so keys must not be guessable.
std::string NewKey();

}  // namespace levee::server
