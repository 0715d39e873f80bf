// From a frame's digits to its clusters, and to the tables of both.
#pragma once

#include <cstdint>

#include "kernels/tpc/clusters.h"
#include "kernels/tpc/digits.h"

namespace levee::tpc {

// The capacity for a frame of `bytes`: the task's capacity, or less if it cannot hold that many.
uint64_t ClusterCapacity(const Task& task, uint64_t bytes);
uint64_t DigitTableCapacity(const Task& task, uint64_t bytes);

// For FindClusters and WriteDigitTable.
uint64_t FinderScratchBytes(const Task& task, uint64_t bytes);

// The caller's, because it outlasts the digits.
struct FinderOutput {
  Span<Cluster> clusters;      // ClusterCapacity entries.
  Span<uint32_t> row_offsets;  // kSectorRows + 1.
  Span<uint32_t> duplicates;   // kSectorRows, which start as zeros.
};

FrameClusters FindClusters(const FrameJob& job, const FrameDigits& digits, const FinderOutput& output);

// `offsets` are those of the table, for the whole batch. These set the one after the job's event.
void WriteDigitTable(const FrameJob& job, const FrameDigits& digits, Span<const uint32_t> duplicates,
                     Span<uint32_t> offsets);
void WriteClusterTable(const FrameJob& job, const FrameClusters& clusters, Span<uint32_t> offsets);

}  // namespace levee::tpc
