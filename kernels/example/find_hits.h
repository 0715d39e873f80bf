#pragma once

#include "kernels/guard/error_log.h"
#include "kernels/reduce/place.h"

namespace levee::example {

#define LEVEE_ERROR(number, enumerator, ...) inline constexpr ErrorKind enumerator{number};
#include "kernels/example/errors.inc"
#undef LEVEE_ERROR

// A block for each event. It runs twice: to count the hits, and to write them once their rows are known.
struct FindHits {
  static constexpr int kThreads = 256;
  using Shared = reduce::ScanShared<kThreads>;

  Segments events;
  uint32_t capacity;
  Span<uint32_t> offsets;
  ErrorLog errors;
  Span<uint64_t> demand;
  bool writing = false;
  Span<uint32_t> channels;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t event = thread.block();
    const Span<const uint16_t> samples = events[event].As<const uint16_t>();
    const Span<uint32_t> rows = writing ? channels.Sub(offsets[event], capacity) : Span<uint32_t>();
    const auto is_hit = [&](uint32_t i) { return samples[i] >= 1000 ? 1U : 0U; };
    const auto write = [&](uint32_t i, uint32_t row, uint32_t /*size*/) { rows.Store(row, i); };
    const uint32_t hits = reduce::PlaceInBlock(thread, shared, samples.size(), 0, is_hit, write);
    if (writing || thread.index() != 0) return;

    offsets[event] = Min(hits, capacity);
    AtomicMax(demand[0], uint64_t{hits});
    const auto bytes = static_cast<int64_t>(events[event].size());
    if (bytes % 2 != 0) errors.Of(event).Append({.kind = kHalfSample, .offset = bytes - 1});
    if (hits > capacity) errors.Of(event).Append({.kind = kHitsOverflow, .value = hits, .limit = capacity});
  }
};

}  // namespace levee::example
