#include "client/formats/readers/tpc_frames.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "kernels/tpc/decode/page.h"

namespace levee::client {
namespace {

constexpr size_t kChunkBytes = 1 << 20;
// Where a page ends is certain once the next one's header can have been read.
constexpr size_t kLookAhead = tpc::kPageBytes + tpc::rdh::kBytes;
// Without marks, the first page of a stream may come this many orbits before or after that of another.
constexpr uint32_t kOrbitSlack = 2;

[[noreturn]] void RefuseFrame(uint64_t max_bytes) {
  throw FrameTooLarge(fmt::format(
      "a frame has more than the {} bytes that the server takes. Raise input_pool_mib, lane_arena_mib and any "
      "max_event_bytes in its configuration, as deploy/tpc-large.textproto does",
      max_bytes));
}

}  // namespace

void FrameSorter::StartFile() {
  ++file_;
  unsorted_.clear();
  file_has_stream_ = file_ended_ = false;
}

std::optional<std::string> FrameSorter::Next(InputFile& file) {
  while (finished_.empty() && !file_ended_) ReadChunk(file);
  return TakeFinished();
}

std::optional<std::string> FrameSorter::NextOfRest() {
  FinishAll();
  return TakeFinished();
}

void FrameSorter::ReadChunk(InputFile& file) {
  const size_t kept = unsorted_.size();
  file.Append(unsorted_, kChunkBytes);
  file_ended_ = unsorted_.size() - kept < kChunkBytes;
  unsorted_.shrink_to_fit();
  const auto chunk = std::make_shared<const std::string>(std::move(unsorted_));
  const tpc::RawBytes raw(reinterpret_cast<const uint8_t*>(chunk->data()), chunk->size());

  uint64_t at = 0;
  while (at + (file_ended_ ? 0 : kLookAhead) < raw.size()) {
    const uint64_t stride = tpc::StepFrom(raw, at).next - at;
    Page page{chunk, std::string_view{*chunk}.substr(at, stride), file_};
    if (page.bytes.size() >= tpc::rdh::kBytes && tpc::HasHeaderAt(raw, at)) {
      // Padding must not make a page that is cut look whole.
      if (page.bytes.size() >= tpc::Read16(&raw[at + tpc::rdh::kMemorySize])) page.padding = stride - page.bytes.size();
      if (tpc::PageHeader head; !tpc::IsOfAnotherKind(&raw[at]) && !tpc::ReadStreamFields(&raw[at], head)) {
        page.stream = head.stream;
        page.orbit = head.orbit;
        page.counter = head.counter;
        page.marked = head.has_frame_mark;
      }
    }
    at += page.bytes.size();
    Add(std::move(page));
  }
  unsorted_ = chunk->substr(at);
  if (!file_ended_) return;
  EndFile();
  if (file.offset() == 0 && !file.cut()) finished_.emplace_back();  // An empty file is a frame without pages.
}

void FrameSorter::Add(Page page) {
  bool completes_start = false;
  if (page.stream) {
    if (!ContinuesEarlierFiles(page)) FinishEarlierFiles();
    if (RepeatsMark(page)) FinishAll();
    file_has_stream_ = true;
    if (page.marked) {
      const auto& marks = held_.votes[page.orbit].marks;
      completes_start = !marks[*page.stream] && marks.count() == tpc::kStreams - 1;
    }
  }
  Hold(std::move(page));
  const uint64_t most = std::max(kMaxHeldBytes, 2 * max_frame_bytes_);
  if (held_.bytes > most || (completes_start && AreMostStartsComplete())) {
    const std::vector<size_t> frames = FrameOfEachPage();
    FinishFramesBefore(held_.bytes > most ? std::ranges::max(frames) : frames.back(), frames);
  }
  if (held_.bytes <= most) return;
  held_ = {};
  RefuseFrame(max_frame_bytes_);
}

void FrameSorter::EndFile() {
  if (!file_has_stream_) FinishEarlierFiles();
  const bool may_grow = file_has_stream_ && joins_files_ && (held_.has_marks || held_.streams < tpc::kStreams);
  if (!may_grow) FinishAll();
}

// The first page that a file has of each stream tells whether the file goes on where the earlier ones stopped.
bool FrameSorter::ContinuesEarlierFiles(const Page& page) const {
  if (held_.pages.empty() || held_.pages.front().file == file_) return true;
  const std::optional<size_t> index = held_.last_of_stream.at(page.stream.value());
  if (!index) {
    if (file_has_stream_) return true;
    return std::ranges::any_of(held_.votes, [&](const auto& orbit_and_votes) {
      return page.orbit - orbit_and_votes.first + kOrbitSlack <= 2 * kOrbitSlack;
    });
  }
  const Page& last = held_.pages[*index];
  if (last.file == file_) return true;
  const uint32_t orbits_on = page.orbit - last.orbit;
  if (orbits_on == 0) return page.counter > last.counter;
  return page.marked ? held_.has_marks && orbits_on < tpc::kMaxOrbits : orbits_on == 1;
}

// Frames with the same orbits may follow each other, as simulated ones do. A page that directly follows its like was
// merely sent twice.
bool FrameSorter::RepeatsMark(const Page& page) const {
  const auto votes = held_.votes.find(page.orbit);
  return page.marked && page.counter == 0 && votes != held_.votes.end() && votes->second.marks[page.stream.value()] &&
         held_.pages.back().stream != page.stream;
}

void FrameSorter::Hold(Page page) {
  if (page.stream) {
    if (!std::exchange(held_.last_of_stream.at(*page.stream), held_.pages.size())) {
      ++held_.streams;
      ++held_.votes[page.orbit].first_pages;
    }
    if (page.marked) held_.votes[page.orbit].marks.set(*page.stream);
    held_.has_marks |= page.marked;
  }
  held_.bytes += page.bytes.size() + sizeof page;
  held_.pages.push_back(std::move(page));
}

// Once all streams have entered a frame, those before it are finished. Waiting for most keeps the work linear where
// the files are split by link.
bool FrameSorter::AreMostStartsComplete() const {
  int balance = 0;
  for (const auto& [orbit, votes] : held_.votes) balance += votes.marks.all() ? 1 : votes.marks.count() > 1 ? -1 : 0;
  return balance > 0;
}

// Frames are numbered in the order of their first pages.
std::vector<size_t> FrameSorter::FrameOfEachPage() const {
  // One mark alone may be damage. A frame whose first orbit is missing starts where most streams do.
  std::map<uint32_t, Votes> starts = held_.votes;
  std::erase_if(starts, [&](const auto& orbit_and_votes) {
    const Votes& votes = orbit_and_votes.second;
    return votes.marks.count() < std::min(held_.streams, 2U) && 2 * votes.first_pages <= held_.streams;
  });
  std::vector<size_t> frames;
  std::map<uint32_t, size_t> frame_of_start;
  std::array<std::optional<size_t>, tpc::kStreams> frame_of_stream;
  for (size_t frame = 0; const Page& page : held_.pages) {
    if (page.stream && !starts.empty()) {
      const auto later = starts.upper_bound(page.orbit);
      const auto& [start, votes] = *std::prev(later == starts.begin() ? starts.end() : later);
      std::optional<size_t>& own = frame_of_stream.at(*page.stream);
      // A stream follows its marks, so that a damaged orbit moves no page, unless it has lost its mark.
      if (page.orbit - start < tpc::kMaxOrbits &&
          ((page.marked && page.orbit == start) || !votes.marks[*page.stream])) {
        own = frame_of_start.try_emplace(start, frame_of_start.size()).first->second;
      }
      frame = own.value_or(frame);
    }
    frames.push_back(frame);
  }
  return frames;
}

void FrameSorter::FinishFramesBefore(size_t end, const std::vector<size_t>& frame_of_page) {
  if (end == 0) return;
  const size_t first = finished_.size();
  finished_.resize(first + end);
  for (size_t index = 0; Page & page : std::exchange(held_, {}).pages) {
    const size_t frame = frame_of_page[index++];
    frame < end ? finished_[first + frame].push_back(std::move(page)) : Hold(std::move(page));
  }
}

void FrameSorter::FinishAll() {
  const std::vector<size_t> frames = FrameOfEachPage();
  if (!frames.empty()) FinishFramesBefore(std::ranges::max(frames) + 1, frames);
}

void FrameSorter::FinishEarlierFiles() {
  for (Page& page : std::exchange(held_, {}).pages) {
    if (page.file == file_ && !held_.pages.empty() && held_.pages.back().file != file_) FinishAll();
    Hold(std::move(page));
  }
  if (!held_.pages.empty() && held_.pages.back().file != file_) FinishAll();
}

std::optional<std::string> FrameSorter::TakeFinished() {
  if (finished_.empty()) return std::nullopt;
  Pages pages = std::move(finished_.front());
  finished_.pop_front();
  uint64_t size = 0;
  for (const Page& page : pages) size += page.bytes.size() + (&page == &pages.back() ? 0 : page.padding);
  if (size > max_frame_bytes_) RefuseFrame(max_frame_bytes_);
  std::string bytes;
  bytes.reserve(size);
  for (uint32_t padding = 0; Page & page : pages) {
    bytes.append(std::exchange(padding, page.padding), '\0').append(page.bytes);
    page.chunk.reset();  // So a large frame is not in memory twice.
  }
  return bytes;
}

}  // namespace levee::client
