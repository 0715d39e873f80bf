// Takes a serialised message apart without copying its bulk bytes. Knows neither gRPC nor the Protobuf runtime.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace levee::wire {

// The number of the field `data` in ProcessRequest and ProcessResponse.
inline constexpr uint32_t kDataField = 15;

using Bytes = std::span<const std::byte>;

struct SplitResult {
  std::string head;         // Every other field, still serialised.
  std::vector<Bytes> data;  // Views of the pieces.
  uint64_t data_size = 0;
};

// `pieces` are the message, cut anywhere. Empty if it is malformed. Of several `data` fields the last counts, as in
// Protobuf.
std::optional<SplitResult> SplitMessage(std::span<const Bytes> pieces);

// Appends the tag and length of a `data` field, whose bytes are to follow.
void AppendDataPrefix(uint64_t data_size, std::string& head);

}  // namespace levee::wire
