#include "client/io/tpc_frames.h"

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
  if (completes_start || held_.bytes > most) FinishAllButLast();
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
  held_.bytes += page.bytes.size();
  held_.pages.push_back(std::move(page));
}

// Cuts all held pages into frames. They come in the order of their first pages.
std::vector<FrameSorter::Pages> FrameSorter::TakeFrames() {
  Held held = std::exchange(held_, {});
  // One mark alone may be damage. A frame whose first orbit is missing starts where most streams do.
  std::erase_if(held.votes, [&](const auto& orbit_and_votes) {
    const Votes& votes = orbit_and_votes.second;
    return votes.marks.count() < std::min(held.streams, 2U) && 2 * votes.first_pages <= held.streams;
  });
  std::vector<Pages> frames(1);
  std::map<uint32_t, size_t> frame_of_start;
  std::array<std::optional<size_t>, tpc::kStreams> frame_of_stream;
  size_t frame = 0;
  for (Page& page : held.pages) {
    if (page.stream && !held.votes.empty()) {
      const auto later = held.votes.upper_bound(page.orbit);
      const auto& [start, votes] = *std::prev(later == held.votes.begin() ? held.votes.end() : later);
      std::optional<size_t>& own = frame_of_stream.at(*page.stream);
      // A stream follows its marks, so that a damaged orbit moves no page. Only if it lost its mark does the orbit
      // count.
      if (page.orbit - start < tpc::kMaxOrbits &&
          ((page.marked && page.orbit == start) || !votes.marks[*page.stream])) {
        own = frame_of_start.try_emplace(start, frame_of_start.size()).first->second;
      }
      frame = own.value_or(frame);
      frames.resize(std::max(frames.size(), frame + 1));
    }
    frames[frame].push_back(std::move(page));
  }
  return frames;
}

void FrameSorter::FinishAll() {
  if (held_.pages.empty()) return;
  for (Pages& frame : TakeFrames()) finished_.push_back(std::move(frame));
}

void FrameSorter::FinishEarlierFiles() {
  for (Page& page : std::exchange(held_, {}).pages) {
    if (page.file == file_ && !held_.pages.empty() && held_.pages.back().file != file_) FinishAll();
    Hold(std::move(page));
  }
  if (!held_.pages.empty() && held_.pages.back().file != file_) FinishAll();
}

void FrameSorter::FinishAllButLast() {
  std::vector<Pages> frames = TakeFrames();
  for (Page& page : frames.back()) Hold(std::move(page));
  frames.pop_back();
  for (Pages& frame : frames) finished_.push_back(std::move(frame));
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
