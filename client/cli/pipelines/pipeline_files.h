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

#include "client/formats/bytes/input_file.h"
#include "client/library/client.h"
#include "common/invalid_input.h"
#include "kernels/errors/error_record.h"
#include "kernels/pipeline/pipeline.h"

namespace levee::client {

using Settings = std::map<std::string, std::string>;

// A fault that the reader found, and that no server will see.
struct FileFault {
  ErrorRecord record;
  std::optional<EventId> id;  // It names the event that was lost, if that is known.
  bool loses_input = true;    // It is false where a file merely has more events than it announces.
};

// The events of one file. Calls throw InvalidInput; the events before that stand.
class EventSource {
 public:
  virtual ~EventSource() = default;

  // Returns nothing at the end.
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
  bool names_conditions = false;  // Whether the user chose a set of conditions.
};

// Reads the files of one job, where an event may go on from one file into the next.
class FileJoiner {
 public:
  virtual ~FileJoiner() = default;

  // The events that this file completes.
  virtual std::unique_ptr<EventSource> Open(const SourceRequest& request) = 0;
  // Those that are left after the last file.
  virtual std::unique_ptr<EventSource> OpenRest(const SourceRequest& request) = 0;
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
struct EventPart {
  std::string name;  // Follows "in": "the payload".
  std::span<const std::byte> bytes;
  Type word = Type::kUint64;
  bool holds_numbers = false;  // Its words are values, and not fields of bits.
};

struct PipelineFiles {
  std::string_view name;
  std::unique_ptr<EventSource> (*open)(const SourceRequest&);
  // If there is one, it takes the place of `open`.
  std::unique_ptr<FileJoiner> (*make_joiner)(const SourceRequest&);
  // Writes a file in which `open` finds this event alone. Null if that is the event's bytes.
  void (*write)(const std::string& path, const Event&, const Settings& options);

  std::string_view generator_summary;
  std::vector<GeneratorSetting> generator_settings;
  // Writes a file that `open` reads. Returns a line that says what it made. Throws InvalidInput. May be null.
  std::string (*generate)(const GenerateRequest&);
  bool generates_one_event = false;
  std::vector<std::string>
      generated_suffixes;  // They end the names of the files that it may write beside the one asked for.

  // It is null if offsets count from the start of the event.
  EventPart (*part_of)(const EventError&, std::span<const std::byte> event, const Settings& options);

  // A table of doubles with one row for each event. In its file a failed event keeps its row, with empty cells.
  std::string_view table_of_every_event;

  // Tables get the column `run` if events have runs, and `entry` if the files number their events themselves.
  bool has_runs = false;
  bool has_own_numbers = false;

  // A table that the job gets besides the pipeline's defaults, or besides those that the user names.
  std::string_view table_of_every_job;
  // For a pipeline that needs a calibration: whether an event may lack it, and what a summary then shows instead.
  bool (*may_lack_conditions)(const EventId&);
  std::string_view table_without_conditions;
  // It adds the built-in constants to a set that lacks some.
  ConditionsFiles (*with_built_in_conditions)(ConditionsFiles);

  // These options of the pipeline are common enough to have a flag of their own, such as --first-orbit.
  std::vector<std::string> options_with_flags;
};

std::span<const PipelineFiles> AllPipelineFiles();

// Throws InvalidInput, which lists the known names.
const PipelineFiles& FindPipelineFiles(std::string_view name);

// A file whose bytes are one event. `advice` follows the message for one that is too large. `number_in` finds
// the event's own number, if it has one.
std::unique_ptr<EventSource> OpenWhole(InputFile file, const SourceRequest& request, std::string_view advice,
                                       std::optional<uint64_t> (*number_in)(std::string_view bytes) = nullptr);

// An event that owns `bytes`, a string or a vector.
template <class Bytes>
Event OwningEvent(EventId id, Bytes bytes) {
  auto owner = std::make_shared<const Bytes>(std::move(bytes));
  return {id, std::as_bytes(std::span(*owner)), owner};
}

}  // namespace levee::client
