#include "server/base/control_group.h"
#include <algorithm>
#include <fstream>
#include <string>
#include <string_view>

namespace levee::server {

GroupLimits ReadGroupLimits(const std::filesystem::path& membership, const std::filesystem::path& root) {
  constexpr std::string_view kVersion2 = "0::/";
  std::filesystem::path group;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kVersion2)) group = line.substr(kVersion2.size());
  }

  GroupLimits limits;
  // A file that is absent, or that says "max", gives no number.
  for (;; group = group.parent_path()) {
    if (uint64_t bytes = 0; std::ifstream(root / group / "memory.max") >> bytes)
      limits.memory_bytes = std::min(bytes, limits.memory_bytes.value_or(bytes));
    if (uint64_t quota = 0, period = 0; std::ifstream(root / group / "cpu.max") >> quota >> period && period > 0) {
      const auto cores = static_cast<uint32_t>((quota + period - 1) / period);
      limits.cores = std::min(cores, limits.cores.value_or(cores));
    }
    if (group.empty()) return limits;
  }
}

}  // namespace levee::server
