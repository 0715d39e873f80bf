// This file moves ProcessRequest and ProcessResponse to and from a grpc::ByteBuffer, with no copy of the field `data`.
#pragma once

#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/slice.h>

#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "proto/wire/split_message.h"

namespace levee::wire {

inline constexpr const char* kServiceName = "levee.v1.Levee";
inline constexpr const char* kProcessMethod = "/levee.v1.Levee/Process";
inline constexpr const char* kProcessStreamMethod = "/levee.v1.Levee/ProcessStream";
inline constexpr const char* kUploadStreamMethod = "/levee.v1.Levee/UploadStream";
inline constexpr const char* kDownloadMethod = "/levee.v1.Levee/Download";
// A refusal that is worth trying again has this trailer, which gives the pause in milliseconds.
inline constexpr const char* kRetryTrailer = "grpc-retry-pushback-ms";
// Only the server itself ends a call with this trailer, and only when it has finished with the request and its memory.
inline constexpr const char* kRefusalTrailer = "levee-refusal";

// Keeps the bytes of a received message. It must not move, since small slices hold their bytes inside themselves.
struct Received {
  // The buffer is destroyed last. Memory that goes back to an exhausted quota needs a context of gRPC's, which a
  // buffer's destructor sets up and a slice's does not.
  grpc::ByteBuffer buffer;
  std::vector<grpc::Slice> slices;
};

// Views a message in the slices in which gRPC received it.
struct Slices {
  explicit Slices(const grpc::ByteBuffer& buffer) {
    owner->buffer = buffer;
    readable = buffer.Dump(&owner->slices).ok();
    pieces.reserve(owner->slices.size());
    for (const grpc::Slice& slice : owner->slices)
      pieces.push_back(std::as_bytes(std::span(slice.begin(), slice.size())));
  }

  std::unique_ptr<Received> owner = std::make_unique<Received>();
  bool readable = false;
  std::vector<Bytes> pieces;
};

// Views the field `data` of a received message.
struct Data {
  std::unique_ptr<Received> owner;
  std::vector<Bytes> pieces;
  uint64_t size = 0;

  void CopyTo(std::byte* to) const {
    for (const Bytes piece : pieces) {
      std::memcpy(to, piece.data(), piece.size());
      to += piece.size();
    }
  }
};

// Leaves every field but `data` in `head`, still serialised. Returns nothing if the message is malformed.
inline std::optional<Data> Split(const grpc::ByteBuffer& buffer, std::string& head) {
  Slices slices(buffer);
  std::optional<SplitResult> split = SplitMessage(slices.pieces);
  if (!slices.readable || !split) return std::nullopt;
  head = std::move(split->head);
  return Data{std::move(slices.owner), std::move(split->data), split->data_size};
}

// Works as Split does, and parses `head`.
inline std::optional<Data> Decode(const grpc::ByteBuffer& buffer, google::protobuf::MessageLite& head) {
  std::string serialised;
  std::optional<Data> data = Split(buffer, serialised);
  if (!head.ParseFromString(serialised)) data.reset();
  return data;
}

// Serialises `head`, whose own `data` is empty, with these slices as its `data`.
inline grpc::ByteBuffer Encode(const google::protobuf::MessageLite& head, std::vector<grpc::Slice> data) {
  uint64_t size = 0;
  for (const grpc::Slice& slice : data) size += slice.size();
  std::string prefix = head.SerializeAsString();
  AppendFieldPrefix(kDataField, size, prefix);
  data.insert(data.begin(), grpc::Slice(prefix));
  return {data.data(), data.size()};
}

// Serialise and Parse are for the messages that have no field `data`.
inline grpc::ByteBuffer Serialise(const google::protobuf::MessageLite& message) {
  const grpc::Slice whole(message.SerializeAsString());
  return {&whole, 1};
}

inline bool Parse(const grpc::ByteBuffer& buffer, google::protobuf::MessageLite& message) {
  grpc::Slice whole;
  return buffer.DumpToSingleSlice(&whole).ok() && message.ParseFromArray(whole.begin(), static_cast<int>(whole.size()));
}

// Returns a slice that sends `bytes` from where they are, and holds `owner` until gRPC has finished with them.
inline grpc::Slice Lend(Bytes bytes, std::shared_ptr<const void> owner) {
  using Owner = std::shared_ptr<const void>;
  return {const_cast<std::byte*>(bytes.data()), bytes.size(), [](void* held) { delete static_cast<Owner*>(held); },
          new Owner(std::move(owner))};
}

}  // namespace levee::wire
