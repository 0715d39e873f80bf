// compressed.bin holds the streams of compressed TPC clusters of some frames, one after another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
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

// Writes the clusters of frames as the table `clusters`. Its calls throw as those of a TableWriter do.
class ClusterFile {
 public:
  ClusterFile(Format format, const std::filesystem::path& path);

  void Append(const tpc::DecompressedFrame& frame);
  void Close();

 private:
  // A frame has tens of millions of rows, so CSV is printed on all cores. The other formats have a TableWriter.
  std::optional<OutputFile> csv_;
  std::unique_ptr<TableWriter> writer_;
};

}  // namespace levee::client
