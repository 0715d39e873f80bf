// Reads a text file with one number a line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/formats/bytes/input_file.h"
#include "client/library/table.h"

namespace levee::client {

struct NumberList {
  Type type = Type::kInt64;
  std::string bytes;                 // The values are little-endian.
  std::vector<std::string> notices;  // The notices name titles and empty cells that were left out.
};

// `type` has 32 or 64 bits. Without it, a file of integers gives int64 (uint64 if it needs that), and any other
// float64. Throws InvalidInput, with the line, also for more than `max_bytes` of values.
NumberList ReadNumberList(InputFile& file, std::optional<Type> type, uint64_t max_bytes);

}  // namespace levee::client
