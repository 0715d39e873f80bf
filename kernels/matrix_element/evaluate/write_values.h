// The kernel that writes the table.
#pragma once

#include <cstdint>

#include "kernels/matrix_element/evaluate/events.h"
#include "kernels/reduce/scan.h"

namespace levee::matrix_element {

// Leaves out the failed events. Launch it with a block for each tile.
struct WriteValues {
  static constexpr int kThreads = 256;
  using Shared = reduce::ScanShared<kThreads>;

  Span<const double> values;
  Span<const ErrorCount> errors;
  Span<const uint32_t> failures_before;  // This has the failures before each tile, and then their total.
  Span<uint32_t> offsets;
  Span<double> me2;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    uint32_t failures = failures_before[thread.block()];
    const bool clean = failures == failures_before[thread.block() + 1];
    const size_t end = Min(size_t{thread.block() + 1} * kTileEvents, values.size());
    for (size_t first = size_t{thread.block()} * kTileEvents; first < end; first += Thread::kThreads) {
      const size_t event = first + thread.index();
      const bool failed = !clean && errors.Load(event).count != 0;
      const reduce::Prefix prefix = clean ? reduce::Prefix{} : reduce::BlockScan(thread, shared, failed ? 1 : 0);
      const auto row = static_cast<uint32_t>(event - failures - prefix.before);
      failures += prefix.total;
      if (event >= end) continue;
      offsets[event] = row;
      if (!failed) me2.Store(row, values[event]);
      if (event + 1 == values.size()) offsets[event + 1] = row + (failed ? 0 : 1);
    }
  }
};

}  // namespace levee::matrix_element
