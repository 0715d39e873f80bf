// Queues the stages after unpacking that a task's columns need.
#pragma once

#include <cstdint>

#include "kernels/ecal/cluster/stage.h"
#include "kernels/ecal/digis.h"
#include "kernels/ecal/schema.h"
#include "kernels/pipeline/batch.h"

namespace levee::ecal {

inline ClusterStage ClusteringOf(const Task& task) { return {task, kFirstClusterTable, kFirstClusterBuffer}; }

// Throws InvalidInput if the task's options for the fit are wrong.
void CheckFitOptions(const Task& task);

// Returns the scratch memory of one event with a capacity of this many digis.
uint64_t ReconstructionScratchBytes(const Task& task, uint64_t digis);

// `accepted` holds 1 for each event that was unpacked and 0 for the others, and has one entry more.
// `counts` holds zeros for each event.
void Reconstruct(const Task& task, Batch& batch, const DigiList& digis, Span<uint32_t> accepted,
                 Span<FitCounts> counts);

// Says whether any crystal's time is so far off that its flags depend on the timing.
bool FlagsNeedTiming(const Conditions& conditions);

// Says whether any of the chosen tables comes from the fit.
bool NeedsFit(const Selection& selection);

// Returns the bit of each Calibration that the chosen columns rest on.
uint32_t CalibrationsFor(const Selection& selection);

}  // namespace levee::ecal
