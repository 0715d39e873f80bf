// A capture is a saved event with all that it takes to run it again. docs/operate/operations.md has the format of its
// files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/errors/error_record.h"
#include "kernels/pipeline/pipeline.h"
#include "server/config/pipeline_settings.h"

namespace levee::capture {

inline constexpr uint32_t kFormatVersion = 1;
inline constexpr std::string_view kCaptureExtension = ".capture";
// The conditions of a capture lie beside it, named by their hash.
inline constexpr std::string_view kConditionsExtension = ".conditions";
inline constexpr uint64_t kMaxFileBytes = uint64_t{2} << 30;

// The summary comes first in the file, so that a directory can be searched without reading the events.
struct Summary {
  std::string pipeline;
  uint32_t run = 0;
  uint32_t lumi = 0;
  uint64_t event = 0;
  int64_t unix_time_ms = 0;
  EventStatus status = EventStatus::kOk;
  ErrorKind kind{};  // The event was saved for an error of this kind.
  uint64_t event_bytes = 0;
  std::string conditions_hash;
};

using server::BufferLimit;

// Decoding makes sure that the names of the pipeline and buffers are identifiers, and that the hash is hex. All other
// text can be anything.
struct Capture {
  Summary summary;
  std::string build;
  std::string backend;
  std::string conditions_name;
  Options options;
  std::vector<std::string> tables;  // Each name is TABLE or TABLE.COLUMN, as in a request. The list is never empty.
  uint64_t max_event_bytes = 0;
  std::vector<BufferLimit> buffers;
  uint32_t n_errors = 0;  // The count is exact, also where `errors` holds only the first records.
  std::vector<ErrorRecord> errors;
  std::vector<std::byte> bytes;  // The bytes are the event as it was sent.
};

// The file is `head`, the event's bytes and `tail`, so that writing it takes no second copy of a large event.
struct Framing {
  std::string head;
  std::string tail;
};
Framing FramingOf(const Capture& capture);
std::string Encode(const Capture& capture);
std::string Encode(const ConditionsFiles& files);

// The decoders throw InvalidInput, whose message starts with `name`, for a damaged file or one of another kind or
// version.
Capture DecodeCapture(std::string_view name, std::string_view contents);
// The names of the files are plain, so they can be written to a directory.
ConditionsFiles DecodeConditions(std::string_view name, std::string_view contents);
Capture ReadCapture(const std::filesystem::path& file);
// Reads the conditions of a capture in `directory`.
ConditionsFiles ReadConditions(const std::filesystem::path& directory, const Summary& summary);

struct Entry {
  std::filesystem::path file;
  uint64_t file_bytes = 0;
  Summary summary;
};

// Lists the captures of a directory, the oldest first, and skips files whose summary cannot be read. Throws
// InvalidInput if the directory cannot be read.
std::vector<Entry> ListCaptures(const std::filesystem::path& directory);

// Returns the limits that the event ran under.
server::PipelineSettings SettingsOf(const Capture& capture);

}  // namespace levee::capture
