// These functions take a serialised message apart without copying its bulk bytes. They need neither gRPC nor the
// Protobuf runtime.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace levee::wire {

// The field `data` has this number in ProcessRequest, ProcessResponse, UploadRequest and DownloadResponse.
inline constexpr uint32_t kDataField = 15;

using Bytes = std::span<const std::byte>;

// A Field is one occurrence of a field of bytes, as views of the message's pieces.
struct Field {
  std::vector<Bytes> pieces;
  uint64_t size = 0;
};

struct FieldSplit {
  std::string head;  // The head holds every other field, still serialised.
  std::vector<Field> fields;
};

inline constexpr size_t kMaxOccurrences = 64;

// `pieces` are the message, cut anywhere. Returns nothing if it is malformed, or has the field more than
// kMaxOccurrences times.
std::optional<FieldSplit> SplitField(std::span<const Bytes> pieces, uint32_t number);

struct SplitResult {
  std::string head;         // The head holds every other field, still serialised.
  std::vector<Bytes> data;  // The data is viewed in the message's pieces, and not copied.
  uint64_t data_size = 0;
};

// Splits off the field `data`. Of several occurrences the last counts, as in Protobuf.
std::optional<SplitResult> SplitMessage(std::span<const Bytes> pieces);

// Appends the tag and length of a field, whose bytes are to follow.
void AppendFieldPrefix(uint32_t number, uint64_t size, std::string& head);

}  // namespace levee::wire
