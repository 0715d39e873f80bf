// One time frame on its way through the stages.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/guard/error_log.h"
#include "kernels/guard/span.h"
#include "kernels/pipeline/batch.h"
#include "kernels/tpc/conditions/conditions.h"

namespace levee::tpc {

// A Frame holds what the pages say about their frame. It lies in device memory, and starts as zeros.
struct Frame {
  uint32_t pages;
  uint32_t version;  // The version is 0 if no page has data.
  uint32_t first_orbit;
  uint32_t orbits;
  uint32_t time_bins;
  uint32_t first_lost_orbit;  // From this orbit on, the pages of all streams were lost. It is 0 if nothing shows that.
  bool failed;
  bool marked;  // Its first orbit has the mark that starts a frame.
  bool has_stop_pages;
  bool writes_every_orbit;
  uint32_t unplaced_pages;  // So many damaged pages have an unknown stream, or an orbit outside the frame.

  // The fields above are settled by these votes.
  std::array<uint32_t, 5> pages_by_version;
  uint64_t best_window;            // The fullest window is kept as its pages << 32 | ~its first orbit.
  uint64_t inverted_first_offset;  // This is ~offset of the first page that belongs to a stream, or 0.
};

// A frame's kernels report their errors and demands here.
struct FrameLog {
  ErrorLog errors;
  uint32_t event;
  Span<uint64_t> demand;

  LEVEE_HD EventLog log() const { return errors.Of(event); }
};

// The host side of every stage is given a FrameJob. The frames of a batch are queued one after another.
struct FrameJob {
  const Task& task;
  Batch& batch;
  uint32_t event;
  Span<const uint8_t> bytes;
  const Conditions* conditions;
  Frame* frame;

  FrameLog log() const { return {batch.errors(), event, batch.demand()}; }
  // Call it once this frame's rows of a table are queued.
  void SetComplete(int table) const {
    if (event + 1 == batch.events().size()) batch.SetComplete(table);
  }
};

// Returns the memory that a stage takes from its batch, with the alignment of each part.
template <class T>
constexpr uint64_t ScratchBytes(uint64_t count) {
  return count * sizeof(T) + Arena::kAlignment;
}

}  // namespace levee::tpc
