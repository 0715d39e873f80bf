// What the command knows of a pipeline: how to read its files, and how to make some. For a pipeline that is not in the
// list in pipeline_files.cc, a file is the bytes of one event.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/io/input_file.h"
#include "client/library/client.h"
#include "kernels/guard/error_record.h"
#include "kernels/guard/invalid_input.h"

namespace levee::client {

using Settings = std::map<std::string, std::string>;

// A fault that the reader found, and that no server will see.
struct FileFault {
  ErrorRecord record;
  std::optional<EventId> id;  // Of the event that was lost, if that is known.
};

// The events of one file. Calls throw InvalidInput; the events before that stand.
class EventSource {
 public:
  virtual ~EventSource() = default;

  // Empty at the end.
  virtual std::optional<Event> Next() = 0;
  // For the progress bar: how much of the file as stored has been read.
  virtual uint64_t stored_bytes_read() const = 0;
  // Complete once Next has returned nothing.
  virtual std::vector<FileFault> faults() const { return {}; }

  // The user's options, and those that the file implies.
  Settings options;
  std::vector<std::string> notices;
};

// A file that is one event.
class SingleEvent : public EventSource {
 public:
  SingleEvent(Event event, Settings file_options) : event_(std::move(event)) { options = std::move(file_options); }

  std::optional<Event> Next() override { return std::exchange(event_, std::nullopt); }
  uint64_t stored_bytes_read() const override { return 0; }

 private:
  std::optional<Event> event_;
};

struct SourceRequest {
  std::string path;
  Settings options;
  uint64_t first_event = 0;  // Where to start counting, if the file does not number its events.
  uint64_t max_event_bytes = 0;
};

// An option of a reader, or a setting of a generator, that it cannot take.
class WrongSetting : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

struct GenerateRequest {
  std::string path;
  uint64_t events = 100;
  uint64_t seed = 1;
  Settings settings;  // Has every one of the pipeline's `generator_settings`.
  std::function<void(uint64_t events_made)> progress = [](uint64_t /*events_made*/) {};

  // These throw WrongSetting unless the setting is a number from `least` to `most`.
  double Number(const std::string& name, double least, double most) const;
  uint64_t Integer(const std::string& name, uint64_t least, uint64_t most) const;
};

// Becomes the flag --NAME of `levee generate PIPELINE`.
struct GeneratorSetting {
  std::string name;
  std::string default_value;
  std::string meaning;
};

// The part of an event in which the offset of an error counts.
struct Region {
  std::string name;  // Follows "in": "the payload".
  std::span<const std::byte> bytes;
  Type word = Type::kUint64;
  bool holds_numbers = false;  // Its words are values, and not fields of bits.
};

struct PipelineFiles {
  std::string_view name;
  std::unique_ptr<EventSource> (*open)(const SourceRequest&);
  // Writes a file in which `open` finds this event alone. Null if that is the event's bytes.
  void (*write)(const std::string& path, const Event&, const Settings& options);

  std::string_view generator_summary;
  std::vector<GeneratorSetting> generator_settings;
  // Writes a file that `open` reads. Returns a line that says what it made. Throws InvalidInput. May be null.
  std::string (*generate)(const GenerateRequest&);
  bool generates_one_event = false;

  // Null if offsets count from the start of the event.
  Region (*region_of)(const EventError&, std::span<const std::byte> event, const Settings& options);

  // A table of doubles with one row for each event. In its file a failed event keeps its row, with empty cells.
  std::string_view table_of_every_event;
};

std::span<const PipelineFiles> AllPipelineFiles();

// Throws InvalidInput, which lists the known names.
const PipelineFiles& FindPipelineFiles(std::string_view name);

// A file whose bytes are one event. `advice` follows the message for one that is too large.
std::unique_ptr<EventSource> OpenWhole(InputFile file, const SourceRequest& request, std::string_view advice);

// An event that owns `bytes`, a string or a vector.
template <class Bytes>
Event OwningEvent(EventId id, Bytes bytes) {
  auto owner = std::make_shared<const Bytes>(std::move(bytes));
  return {id, std::as_bytes(std::span(*owner)), owner};
}

}  // namespace levee::client
