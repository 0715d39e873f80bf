// compressed.bin holds the streams of compressed TPC clusters of some frames, one after another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "client/formats/bytes/input_file.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/tables/table_writer.h"
#include "kernels/tpc/compression/decompress.h"

namespace levee::client {

// Puts the event's number into the stream's header. Throws InvalidInput if there is no header.
void AppendStream(OutputFile& file, uint64_t event, std::span<const std::byte> stream);

// Returns nothing at the end of the file. Throws InvalidInput.
std::optional<tpc::DecompressedFrame> ReadStream(InputFile& file);

// Writes the frame's clusters as rows of the table `clusters`.
void AppendClusters(TableWriter& writer, const tpc::DecompressedFrame& frame);

}  // namespace levee::client
