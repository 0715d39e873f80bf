// These functions read and hash the files of a set of conditions.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/pipeline/pipeline.h"

namespace levee::server {

inline constexpr std::string_view kDefaultConditions = "default";
inline constexpr std::string_view kKnownFaultsFile = "known_faults.csv";
inline constexpr uint64_t kMaxConditionsFileBytes = 256 << 20;

// Returns the names of the files that the server or one of its pipelines reads.
std::vector<std::string_view> ConditionsFileNames();

// Reads those of ConditionsFileNames() that are there. Throws InvalidInput, also if the directory holds other files
// and none of these, which is most likely the wrong directory.
ConditionsFiles ReadConditionsDirectory(const std::filesystem::path& directory);

// Reads as ReadConditionsDirectory does, and adds empty entries for the directory's other tables (16 at most), so that
// loading names them in notices.
ConditionsFiles ReadConditionsToLoad(const std::filesystem::path& directory);

// Returns the name's letters and digits in lower case, to match a name that was typed otherwise.
std::string Folded(std::string_view name);

// Returns the SHA-256, in hex, over each file in order of name: the name, a zero byte, the size in decimal, a zero
// byte, the bytes.
std::string HashOf(const ConditionsFiles& files);

}  // namespace levee::server
