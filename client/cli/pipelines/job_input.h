// JobInput gives the events of all the files of a job, in order. Every subcommand reads through it, so all give an
// event the same number.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/pipelines/pipeline_files.h"

namespace levee::client {

// Receives the notices and faults of the files.
class InputListener {
 public:
  virtual ~InputListener() = default;

  virtual void OnNotice(const std::string& notice) = 0;
  virtual void OnFault(const FileFault& fault, const std::string& path) = 0;
  // The rest of the file is lost. The message names the file.
  virtual void OnUnreadable(const std::string& message, const std::string& path) = 0;
};

// A bad file costs what is left of it, and reading goes on with the next.
class JobInput {
 public:
  // `request` has what all files share.
  JobInput(const PipelineFiles& files, std::vector<std::string> paths, SourceRequest request, InputListener& listener);

  // Returns nothing at the end. Throws WrongSetting, and std::runtime_error if memory runs out.
  std::optional<Event> Next();

  // Passes over the first inputs, from which an earlier job has read so many events. Call this before Next.
  void Skip(size_t inputs, uint64_t events);

  // Returns the index of the input that is being read, and the number of events that were read before it was opened.
  size_t input() const { return index_; }
  uint64_t events_before_input() const { return events_before_input_; }
  // Returns the index of the input in which the last event starts.
  size_t input_of_event() const { return source_ ? source_->input_of_event.value_or(index_) : index_; }
  // Returns the options of the last event: the user's, and those that its file implies.
  const Settings& options() const { return source_ ? source_->options : request_.options; }
  uint64_t events_read() const { return request_.first_event; }
  bool read_a_whole_file() const { return read_a_whole_file_; }

  // The progress bar shows the size of the files as they are stored, and how much of that has been read.
  uint64_t stored_bytes() const { return stored_bytes_; }
  uint64_t stored_bytes_read() const { return finished_bytes_ + (source_ ? source_->stored_bytes_read() : 0); }

 private:
  bool IsAtRest() const { return index_ == paths_.size(); }
  std::optional<Event> NextOfSource();
  std::optional<Event> NextBefore(size_t end);
  void NoteRepeatedFiles();
  void PassOnNotices();
  void CloseSource();

  const PipelineFiles& files_;
  const std::vector<std::string> paths_;
  SourceRequest request_;
  InputListener* listener_;
  std::unique_ptr<FileJoiner> joiner_;
  std::unique_ptr<EventSource> source_;
  size_t index_ = 0;  // The file at this index of `paths_` is being read.
  uint64_t events_before_input_ = 0;
  bool started_ = false;
  uint64_t stored_bytes_ = 0;
  uint64_t finished_bytes_ = 0;
  bool read_a_whole_file_ = false;
};

}  // namespace levee::client
