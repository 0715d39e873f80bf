#include "server/transport/rpc/unpack.h"

#include <grpc/byte_buffer.h>
#include <zlib.h>
#include <array>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>
#include "proto/wire.h"
#include "server/admission/transfer_limits.h"

namespace levee::server {
namespace {

// A block holds a part of an unpacked message, and the lease that charges it to the caller.
struct UnpackedBlock {
  static constexpr size_t kBytes = 256 << 10;

  std::shared_ptr<QuotaLease> lease;
  std::array<std::byte, kBytes> bytes;
};

// gRPC documents that a ByteBuffer is just a pointer to the buffer of its C interface, which alone has this field.
grpc_compression_algorithm CompressionOf(const grpc::ByteBuffer& message) {
  static_assert(sizeof(message) == sizeof(void*));
  const grpc_byte_buffer* buffer = nullptr;
  std::memcpy(static_cast<void*>(&buffer), static_cast<const void*>(&message), sizeof(message));
  return buffer == nullptr ? GRPC_COMPRESS_NONE : buffer->data.raw.compression;
}

Expected<void> Inflate(grpc::ByteBuffer& message, uint64_t max_bytes, const Caller& caller, MessageMemory& memory) {
  constexpr int kGzipHeader = 16;  // Added to the window's bits, it makes zlib expect gzip's header.
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + (CompressionOf(message) == GRPC_COMPRESS_GZIP ? kGzipHeader : 0)) != Z_OK)
    return Refuse(Reason::kUnavailable, "the server has no memory to unpack the message");
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end(&stream, inflateEnd);

  const wire::Slices packed(message);
  auto piece = packed.pieces.begin();
  std::vector<grpc::Slice> unpacked;
  for (int result = Z_OK; result != Z_STREAM_END;) {
    Expected<std::shared_ptr<QuotaLease>> lease = memory.Hold(caller, UnpackedBlock::kBytes);
    LEVEE_RETURN_IF_REFUSED(lease);
    const std::shared_ptr<UnpackedBlock> block = std::make_unique_for_overwrite<UnpackedBlock>();
    block->lease = std::move(*lease);
    stream.next_out = reinterpret_cast<Bytef*>(block->bytes.data());
    stream.avail_out = UnpackedBlock::kBytes;
    while (stream.avail_out > 0 && result == Z_OK) {
      for (; stream.avail_in == 0 && piece != packed.pieces.end(); ++piece) {
        stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(piece->data()));
        stream.avail_in = static_cast<uInt>(piece->size());
      }
      result = inflate(&stream, Z_NO_FLUSH);
    }
    if (result != Z_OK && result != Z_STREAM_END)
      return Refuse(Reason::kInvalid, "the compressed message is damaged or cut");
    if (stream.total_out > max_bytes) return MessageTooLarge(max_bytes);
    unpacked.push_back(wire::Lend(std::span(block->bytes).first(UnpackedBlock::kBytes - stream.avail_out), block));
  }
  grpc::ByteBuffer(unpacked.data(), unpacked.size()).Swap(&message);
  return {};
}

}  // namespace

Expected<void> Unpack(grpc::ByteBuffer& message, uint64_t max_bytes, const Caller& caller, MessageMemory& memory) {
  if (message.Length() > max_bytes) return MessageTooLarge(max_bytes);
  if (CompressionOf(message) == GRPC_COMPRESS_NONE) return {};
  return Inflate(message, max_bytes, caller, memory);
}

}  // namespace levee::server
