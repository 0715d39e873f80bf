// A set of conditions as files.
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

// The files that the server or one of its pipelines reads.
std::vector<std::string_view> ConditionsFileNames();

// Reads those of ConditionsFileNames() that are there. Throws InvalidInput, also if the directory holds other files
// and none of these, which is most likely the wrong directory.
ConditionsFiles ReadConditionsDirectory(const std::filesystem::path& directory);

// The same, with an empty entry for each other table of the directory, so that loading names them in notices.
ConditionsFiles ReadConditionsToLoad(const std::filesystem::path& directory);

// Its letters and digits in lower case, to find a name that was typed otherwise.
std::string Folded(std::string_view name);

// SHA-256, in hex, over each file in order of name: the name, a zero byte, the size in decimal, a zero byte, the bytes.
std::string HashOf(const ConditionsFiles& files);

}  // namespace levee::server
