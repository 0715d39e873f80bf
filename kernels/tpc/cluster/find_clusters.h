// The cluster finder turns a frame's digits into clusters, and writes the tables of both.
#pragma once

#include <cstdint>

#include "kernels/tpc/clusters.h"
#include "kernels/tpc/digits.h"

namespace levee::tpc {

// These return the task's capacity, or less if a frame of `bytes` cannot hold that many items.
uint64_t ClusterCapacity(const Task& task, uint64_t bytes);
uint64_t DigitTableCapacity(const Task& task, uint64_t bytes);

// Returns the scratch memory that FindClusters and WriteDigitTable take.
uint64_t FinderScratchBytes(const Task& task, uint64_t bytes);

// The caller provides this memory, because it outlasts the digits.
struct FinderOutput {
  Span<Cluster> clusters;      // The array has ClusterCapacity entries.
  Span<uint32_t> row_offsets;  // The array has kSectorRows + 1 entries.
  Span<uint32_t> duplicates;   // The array has kSectorRows entries, which start as zeros.
};

FrameClusters FindClusters(const FrameJob& job, const FrameDigits& digits, const FinderOutput& output);

// `offsets` are those of the table, for the whole batch. These set the one after the job's event.
void WriteDigitTable(const FrameJob& job, const FrameDigits& digits, Span<const uint32_t> duplicates,
                     Span<uint32_t> offsets);
void WriteClusterTable(const FrameJob& job, const FrameClusters& clusters, Span<uint32_t> offsets);

}  // namespace levee::tpc
