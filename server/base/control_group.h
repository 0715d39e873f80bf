// Linux's control groups (version 2) put these limits on a process, whether in a container, a systemd unit or a batch
// slot. Each limit is the tightest of the process's own group and all groups above it.
#pragma once
#include <cstdint>
#include <filesystem>
#include <optional>

namespace levee::server {

struct GroupLimits {
  std::optional<uint64_t> memory_bytes;
  std::optional<uint32_t> cores;  // A fraction of a core is rounded up.
};

// `membership` is a file like /proc/self/cgroup, and `root` is where the groups are mounted.
GroupLimits ReadGroupLimits(const std::filesystem::path& membership = "/proc/self/cgroup",
                            const std::filesystem::path& root = "/sys/fs/cgroup");

}  // namespace levee::server
