// Facts about this build, this host and its files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace levee::server {

std::string_view Version();
// The version, the compiler, and the linker's id of the running program.
std::string BuildName();

// The cores that this process may use.
uint32_t HostCores();
// The host's memory, or the limit of the control group if that is less.
uint64_t HostMemoryBytes();
// Resident, with each shared page divided among the processes that map it. 0 if the process is gone.
uint64_t ResidentBytes(int pid);

// Throws InvalidInput if the file cannot be read or has more than `max_bytes`.
std::string ReadWholeFile(const std::filesystem::path& path, uint64_t max_bytes);

// The hash of the parts back to back, in hex.
std::string Sha256(std::span<const std::string_view> parts);

// 128 bits that cannot be guessed, for when a key is all that a caller shows.
std::string NewKey();

}  // namespace levee::server
