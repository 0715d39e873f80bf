#include "client/cli/pipelines/job_input.h"

#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <stdexcept>
#include <utility>

#include "client/cli/report/error_text.h"

namespace levee::client {
namespace {

// Returns 0 for a pipe.
uint64_t StoredSize(const std::string& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  return error ? 0 : size;
}

class DeafListener : public InputListener {
 public:
  void OnNotice(const std::string& /*notice*/) override {}
  void OnFault(const FileFault& /*fault*/, const std::string& /*path*/) override {}
  void OnUnreadable(const std::string& /*message*/, const std::string& /*path*/) override {}
};

}  // namespace

JobInput::JobInput(const PipelineFiles& files, std::vector<std::string> paths, SourceRequest request,
                   InputListener& listener)
    : files_(files), paths_(std::move(paths)), request_(std::move(request)), listener_(&listener) {
  if (files.make_joiner != nullptr) joiner_ = files.make_joiner(request_);
  for (const std::string& path : paths_) stored_bytes_ += StoredSize(path);
}

// A pattern such as run1.raw* easily takes a file together with its gzipped copy.
void JobInput::NoteRepeatedFiles() {
  std::map<std::filesystem::path, const std::string*> first_paths;
  for (const std::string& path : paths_) {
    std::error_code absent;
    std::filesystem::path file = std::filesystem::canonical(path, absent);
    if (absent) continue;
    if (file.extension() == ".gz") file.replace_extension();
    if (const auto [first, is_new] = first_paths.emplace(file, &path); !is_new)
      listener_->OnNotice(fmt::format("{} seems to repeat {}, so its events may count twice", path, *first->second));
  }
}

void JobInput::Skip(size_t inputs, uint64_t events) {
  read_a_whole_file_ = true;
  if (!joiner_) {
    while (index_ < inputs) finished_bytes_ += StoredSize(paths_[index_++]);
    request_.first_event = events_before_input_ = events;
    return;
  }
  // An event may go on into the next file, so the joiner has to see the earlier ones again.
  static DeafListener deaf;
  InputListener* listener = std::exchange(listener_, &deaf);
  while (NextBefore(inputs)) {
  }
  listener_ = listener;
  if (events_read() != events)
    throw std::runtime_error("the inputs that are done now give other events; give another --out");
}

std::optional<Event> JobInput::Next() {
  if (!std::exchange(started_, true)) NoteRepeatedFiles();
  return NextBefore(paths_.size() + (joiner_ ? 1 : 0));
}

std::optional<Event> JobInput::NextBefore(size_t end) {
  while (index_ < end) {
    try {
      if (std::optional<Event> event = NextOfSource()) {
        ++request_.first_event;
        return event;
      }
      read_a_whole_file_ |= !IsAtRest();
    } catch (const std::bad_alloc&) {
      throw std::runtime_error(NoMemoryText("to read " + request_.path));
    } catch (const WrongSetting&) {
      throw;
    } catch (const InvalidInput& error) {
      PassOnNotices();
      listener_->OnUnreadable(error.what(), request_.path);
      if (IsAtRest() && source_) continue;  // The events after the one that was refused are still there.
    }
    CloseSource();
  }
  return std::nullopt;
}

std::optional<Event> JobInput::NextOfSource() {
  if (!source_ && IsAtRest()) {
    source_ = joiner_->OpenRest(request_);
  } else if (!source_) {
    request_.path = paths_[index_];
    request_.input = index_;
    source_ = joiner_ ? joiner_->Open(request_) : files_.open(request_);
  }
  std::optional<Event> event = source_->Next();
  PassOnNotices();
  return event;
}

void JobInput::PassOnNotices() {
  if (!source_) return;
  for (const std::string& notice : std::exchange(source_->notices, {})) listener_->OnNotice(notice);
}

void JobInput::CloseSource() {
  if (source_) {
    for (const FileFault& fault : source_->faults()) listener_->OnFault(fault, request_.path);
  }
  source_.reset();
  if (!IsAtRest()) finished_bytes_ += StoredSize(request_.path);
  ++index_;
  events_before_input_ = events_read();
}

}  // namespace levee::client
