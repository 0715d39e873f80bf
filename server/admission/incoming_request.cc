#include "server/admission/incoming_request.h"
#include <fmt/core.h>
#include <algorithm>
#include <cstring>

namespace levee::server {

std::vector<Event> EventsOf(const RequestSpec& spec, const JobSpec& job) {
  std::vector<Event> events(spec.event_sizes.size());
  uint64_t offset = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    const uint64_t size = spec.event_sizes[i];
    const bool as_before = i > 0 && size == spec.event_sizes[i - 1];
    events[i] = {{spec.region_key ? spec.event_offsets[i] : offset, size},
                 as_before ? events[i - 1].footprint : FootprintOf(job.definition(), job.task, size),
                 spec.runs.empty() ? 0 : spec.runs[i],
                 spec.lumis.empty() ? 0 : spec.lumis[i],
                 spec.event_numbers.empty() ? i : spec.event_numbers[i]};
    offset += RoundUp(size, kEventAlignment);
  }
  return events;
}

bool HasSlowEvents(const RequestSpec& spec, const JobSpec& job) {
  for (size_t i = 0; i < spec.event_sizes.size(); ++i) {
    const uint64_t size = spec.event_sizes[i];
    if ((i == 0 || size != spec.event_sizes[i - 1]) && job.definition().IsSlow(size, job.task)) return true;
  }
  return false;
}

Expected<void> IncomingRequest::Write(std::span<const std::byte> bytes) {
  if (bytes.size() > item_.data_bytes - written_)
    return WrongDataSize(fmt::format("more than {}", item_.data_bytes), item_.data_bytes);
  written_ += bytes.size();
  while (!bytes.empty()) {
    const Extent place = item_.events[next_event_].place;
    const size_t size = std::min(bytes.size(), place.size - written_of_event_);
    std::memcpy(input_.data() + place.offset + written_of_event_, bytes.data(), size);
    bytes = bytes.subspan(size);
    written_of_event_ += size;
    if (written_of_event_ == place.size) {
      ++next_event_;
      written_of_event_ = 0;
    }
  }
  return {};
}

Expected<void> IncomingRequest::Fill(const std::function<Expected<void>(std::span<std::byte>)>& fill) {
  for (Event& event : item_.events) {
    const std::span<std::byte> bytes = input_.subspan(event.place.offset, event.place.size);
    LEVEE_RETURN_IF_REFUSED(fill(bytes));
    if (const std::optional<EventName> name = item_.job.definition().Identify(bytes, item_.job.task)) {
      event.run = name->run;
      event.lumi = name->lumi;
      event.number = name->number;
    }
  }
  written_ = item_.data_bytes;
  return {};
}

Expected<std::string> IncomingRequest::OpenUpload(Uploads& uploads, std::function<void()> on_progress) {
  if (item_.events.size() != 1) return Refuse(Reason::kInvalid, "an open upload takes exactly one event");
  const Extent place = item_.events.front().place;
  written_ = item_.data_bytes;
  return upload_.emplace(uploads, input_.subspan(place.offset, place.size), std::move(on_progress)).key();
}

Expected<IncomingRequest::Complete> IncomingRequest::Finish() {
  if (upload_) LEVEE_RETURN_IF_REFUSED(upload_->Finish());
  if (written_ != item_.data_bytes) return WrongDataSize(std::to_string(written_), item_.data_bytes);
  item_.submitted_at = Clock::now();
  return Complete{std::make_shared<const WorkItem>(std::move(item_)), std::move(lease_)};
}

}  // namespace levee::server
