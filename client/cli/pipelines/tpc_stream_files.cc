// The pipeline "tpc-decompress" reads compressed.bin, in which each frame's stream is an event.
#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "client/cli/pipelines/pipeline_files.h"
#include "client/formats/bytes/other_format.h"
#include "kernels/tpc/compression/format.h"

namespace levee::client {
namespace {

// It reads only what it needs to find the next stream, and leaves every other fault to the pipeline.
class StreamSource : public EventSource {
 public:
  explicit StreamSource(const SourceRequest& request) : file_(request.path), max_bytes_(request.max_event_bytes) {
    options = request.options;
    const std::string_view start = file_.Peek(sizeof(tpc::StreamHeader));
    if (start.empty()) throw InvalidInput(request.path + " is empty: it was cut, or none of its frames had products");
    if (const auto other = OtherFormatOrText(start))
      throw InvalidInput(fmt::format("{} does not hold compressed TPC clusters: {}", request.path, *other));
  }

  std::optional<Event> Next() override {
    const std::string_view start = file_.PeekUpToCut(sizeof(tpc::StreamHeader));
    if (start.size() < sizeof(tpc::StreamHeader)) {
      file_.RequireWhole();
      if (start.empty()) return std::nullopt;
      Refuse("the file ends inside the header of a stream");
    }
    tpc::StreamHeader header;
    std::memcpy(&header, start.data(), sizeof header);
    if (header.magic != tpc::StreamHeader::kMagic || header.bytes < sizeof header)
      Refuse("this is not a stream of compressed TPC clusters");
    if (header.bytes > max_bytes_) {
      Refuse(fmt::format("the stream has {} bytes, and the server takes {}; open it with levee decompress",
                         header.bytes, max_bytes_));
    }
    return OwningEvent({.event = header.event}, file_.ReadUpToCut(header.bytes));
  }

  uint64_t stored_bytes_read() const override { return file_.stored_bytes_read(); }

 private:
  [[noreturn]] void Refuse(std::string_view why) const {
    throw InvalidInput(fmt::format("{}, at byte {}: {}", file_.path(), file_.offset(), why));
  }

  InputFile file_;
  uint64_t max_bytes_;
};

std::unique_ptr<EventSource> OpenStreams(const SourceRequest& request) {
  return std::make_unique<StreamSource>(request);
}

}  // namespace

PipelineFiles TpcStreamFiles() { return {.name = "tpc-decompress", .open = OpenStreams, .has_own_numbers = true}; }

}  // namespace levee::client
