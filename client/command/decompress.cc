#include <fmt/format.h>

#include <filesystem>

#include "client/command/commands.h"
#include "client/command/terminal.h"
#include "client/tables/compressed_file.h"

namespace levee::client {
namespace {

// Empty at the end of the file.
std::optional<tpc::DecompressedFrame> NextFrame(InputFile& file, uint64_t offset) {
  try {
    return ReadStream(file);
  } catch (const InvalidInput& error) {
    if (std::string_view(error.what()).find(file.path()) != std::string_view::npos) throw;
    throw InvalidInput(fmt::format("{}, at byte {}: {}", file.path(), offset, error.what()));
  }
}

void PrintFrame(const tpc::DecompressedFrame& frame) {
  const double bits = 8.0 * static_cast<double>(frame.stream_bytes) / static_cast<double>(frame.clusters.size());
  fmt::print("event {}: {}, {}, in {}{}\n", frame.event, Counted(frame.clusters.size(), "cluster"),
             frame.precision == tpc::Precision::kRounded ? "rounded" : "lossless", Counted(frame.stream_bytes, "byte"),
             frame.clusters.empty() ? "" : fmt::format(", {:.2f} bits a cluster", bits));
}

}  // namespace

Exit Decompress(const DecompressArguments& arguments) {
  const std::filesystem::path table =
      std::filesystem::path(arguments.out) / std::string("clusters").append(ExtensionOf(arguments.format));
  // Made for the first good frame, so that a slip in a file's name replaces no table.
  std::unique_ptr<TableWriter> writer;
  Exit exit = Exit::kOk;
  for (const std::string& path : arguments.files) {
    try {
      InputFile file(path);
      uint64_t offset = 0;
      while (const auto frame = NextFrame(file, offset)) {
        offset += frame->stream_bytes;
        PrintFrame(*frame);
        if (arguments.out.empty()) continue;
        if (!writer) {
          MakeDirectory(arguments.out);
          writer = MakeTableWriter(arguments.format, table);
        }
        AppendClusters(*writer, *frame);
      }
      if (offset == 0) throw InvalidInput(path + " is empty: it was cut, or none of its frames had products");
    } catch (const InvalidInput& error) {
      PrintProblem(error.what());
      exit = Exit::kIncomplete;
    }
  }
  if (!writer) return exit;
  writer->Close();
  fmt::print("Written to {}\n", Printable(table.string()));
  return exit;
}

}  // namespace levee::client
