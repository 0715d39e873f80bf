// PipelineFiles is what the command knows of a pipeline: how to read its files, and how to make some. For a pipeline
// that is not in the list in pipeline_files.cc, a file is the bytes of one event.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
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

// The reader finds a FileFault itself, and no server will see it.
struct FileFault {
  ErrorRecord record;
  std::optional<EventId> id;  // The id names the event that was lost, if that is known.
  bool loses_input = true;    // No input is lost where a file merely has more events or bytes than it announces.
};

// Gives the events of one file. Calls throw InvalidInput; the events returned before that remain valid.
class EventSource {
 public:
  virtual ~EventSource() = default;

  // Returns nothing at the end.
  virtual std::optional<Event> Next() = 0;
  // Returns how much of the file as stored has been read, for the progress bar.
  virtual uint64_t stored_bytes_read() const = 0;
  // The list is complete once Next has returned nothing.
  virtual std::vector<FileFault> faults() const { return {}; }

  // The options are the user's, and those that the file implies.
  Settings options;
  std::vector<std::string> notices;
  // A source that joins files says in which of the job's inputs its last event starts.
  std::optional<size_t> input_of_event;
};

// Serves a file that is one event.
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
  uint64_t first_event = 0;  // Events count from this number, if the file does not number them.
  uint64_t max_event_bytes = 0;
  bool names_conditions = false;  // The user chose a set of conditions.
  size_t input = 0;               // The file has this index among the job's inputs.
};

// Reads the files of one job, where an event may go on from one file into the next.
class FileJoiner {
 public:
  virtual ~FileJoiner() = default;

  // Returns the events that this file completes.
  virtual std::unique_ptr<EventSource> Open(const SourceRequest& request) = 0;
  // Returns the events that are left after the last file.
  virtual std::unique_ptr<EventSource> OpenRest(const SourceRequest& request) = 0;
};

// A reader or a generator throws this for an option or setting that it cannot take.
class WrongSetting : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

struct GenerateRequest {
  std::string path;
  uint64_t events = 100;
  uint64_t seed = 1;
  Settings settings;  // Every one of the pipeline's `generator_settings` has an entry.
  std::function<void(uint64_t events_made)> progress = [](uint64_t /*events_made*/) {};

  // Number and Integer throw WrongSetting unless the setting is a number from `least` to `most`.
  double Number(const std::string& name, double least, double most) const;
  uint64_t Integer(const std::string& name, uint64_t least, uint64_t most) const;
  // Throws WrongSetting unless the setting is one of `known`.
  std::string OneOf(const std::string& name, std::initializer_list<std::string_view> known) const;
};

// These are the conditions with which a simulated file is reconstructed.
struct GeneratedConditions {
  ConditionsFiles files;
  std::vector<std::string> outdated;  // Such a file of an earlier simulation is removed, if `files` has no new one.
};

// Each setting becomes the flag --NAME of `levee generate PIPELINE`.
struct GeneratorSetting {
  std::string name;
  std::string default_value;
  std::string meaning;
};

// An EventPart is the part of an event in which the offset of an error counts.
struct EventPart {
  std::string name;  // Messages put the name after "in", as in "in the payload".
  std::span<const std::byte> bytes;
  Type word = Type::kUint64;
  bool holds_numbers = false;  // The words are values, and not fields of bits.
};

struct PipelineFiles {
  std::string_view name;
  std::unique_ptr<EventSource> (*open)(const SourceRequest&);
  // If make_joiner is set, it takes the place of `open`.
  std::unique_ptr<FileJoiner> (*make_joiner)(const SourceRequest&);
  // Writes a file in which `open` finds this event alone. The pointer is null if that file is just the event's bytes.
  void (*write)(const std::string& path, const Event&, const Settings& options);

  std::string_view generator_summary;
  std::vector<GeneratorSetting> generator_settings;
  // Writes a file that `open` reads, and returns a line that says what it made. Throws InvalidInput. The pointer may be
  // null.
  std::string (*generate)(const GenerateRequest&);
  bool generates_one_event = false;
  std::vector<std::string>
      generated_suffixes;  // The generator may write files with these suffixes beside the one asked for.
  // Returns what goes into the directory FILE.conditions. The pointer may be null.
  GeneratedConditions (*generated_conditions)(const GenerateRequest&);

  // Finds the part in which an error's offset counts. The pointer is null if offsets count from the start of the event.
  EventPart (*part_of)(const EventError&, std::span<const std::byte> event, const Settings& options);

  // This table of doubles has one row for each event. In its file a failed event keeps its row, with empty cells.
  std::string_view table_of_every_event;

  // Tables get the column `run` if events have runs, and `entry` if the files number their events themselves.
  bool has_runs = false;
  bool has_own_numbers = false;

  // Every job gets this table besides the pipeline's defaults, or besides those that the user names.
  std::string_view table_of_every_job;
  // A pipeline that needs a calibration says whether an event may lack it, and which table a summary then shows
  // instead.
  bool (*may_lack_conditions)(const EventId&);
  std::string_view table_without_conditions;
  // Adds the built-in constants to a set that lacks some.
  ConditionsFiles (*with_built_in_conditions)(ConditionsFiles);

  // These options of the pipeline are common enough to have a flag of their own, such as --first-orbit.
  std::vector<std::string> options_with_flags;
};

std::span<const PipelineFiles> AllPipelineFiles();

// Throws InvalidInput, which lists the known names.
const PipelineFiles& FindPipelineFiles(std::string_view name);

// Opens a file whose bytes are one event. `advice` follows the message for one that is too large. `number_in` finds the
// event's own number, if it has one.
std::unique_ptr<EventSource> OpenWhole(InputFile file, const SourceRequest& request, std::string_view advice,
                                       std::optional<uint64_t> (*number_in)(std::string_view bytes) = nullptr);

// Returns an event that owns `bytes`, a string or a vector.
template <class Bytes>
Event OwningEvent(EventId id, Bytes bytes) {
  auto owner = std::make_shared<const Bytes>(std::move(bytes));
  return {id, std::as_bytes(std::span(*owner)), owner};
}

}  // namespace levee::client
