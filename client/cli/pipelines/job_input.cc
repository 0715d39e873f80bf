#include "client/cli/pipelines/job_input.h"

#include <filesystem>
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

}  // namespace

JobInput::JobInput(const PipelineFiles& files, std::vector<std::string> paths, SourceRequest request,
                   InputListener& listener)
    : files_(files), paths_(std::move(paths)), request_(std::move(request)), listener_(listener) {
  if (files.make_joiner != nullptr) joiner_ = files.make_joiner(request_);
  for (const std::string& path : paths_) stored_bytes_ += StoredSize(path);
}

std::optional<Event> JobInput::Next() {
  while (index_ < paths_.size() + (joiner_ ? 1 : 0)) {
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
      listener_.OnUnreadable(error.what(), request_.path);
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
    source_ = joiner_ ? joiner_->Open(request_) : files_.open(request_);
  }
  std::optional<Event> event = source_->Next();
  PassOnNotices();
  return event;
}

void JobInput::PassOnNotices() {
  if (!source_) return;
  for (const std::string& notice : std::exchange(source_->notices, {})) listener_.OnNotice(notice);
}

void JobInput::CloseSource() {
  if (source_) {
    for (const FileFault& fault : source_->faults()) listener_.OnFault(fault, request_.path);
  }
  source_.reset();
  if (!IsAtRest()) finished_bytes_ += StoredSize(request_.path);
  ++index_;
}

}  // namespace levee::client
