#pragma once

#include "kernels/guard/span.h"
#include "kernels/reduce/summary.h"

namespace levee::reduce {

// Fills the table `sums`: one row for each event that did not fail.
template <class T>
struct WriteSums {
  static constexpr int kThreads = 256;
  using Shared = NoShared;

  Span<const Summary<T>> summaries;
  Span<const uint32_t> offsets;
  Span<uint64_t> count;
  Span<Wide<T>> sum;
  Span<Wide<T>> min;
  Span<Wide<T>> max;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, summaries.size(), [&](size_t event) {
      const uint32_t row = offsets[event];
      if (row == offsets[event + 1]) return;
      const Summary<T>& summary = summaries[event];
      count.Store(row, summary.count);
      sum.Store(row, static_cast<Wide<T>>(summary.sum));
      min.Store(row, summary.min());
      max.Store(row, summary.max());
    });
  }
};

}  // namespace levee::reduce
