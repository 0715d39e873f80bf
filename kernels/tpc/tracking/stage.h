// The part of the `tpc` pipeline after the clusters: its share of the schema, its options and its memory.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/tpc/clusters.h"
#include "kernels/tpc/frame.h"
#include "kernels/tpc/tracking/settings.h"

namespace levee::tpc {

// Appends the options, and the tables and buffers from kTrackTable and kRowSeedBuffer on.
void AddTrackingToSchema(Schema& schema);

// These throw InvalidInput. An option that is given wins over the task's conditions.
TrackingSettings TrackingSettingsOf(const Task& task);
void CheckTrackingOptions(const Task& task);

// Returns the needs of a frame with room for so many clusters. The scratch is 0 if none of the tables is wanted.
EventNeeds TrackingNeeds(const Task& task, uint64_t clusters);

// `offsets` are those of the tables whose rows the selected ones have, for the whole batch.
void TrackAndCompress(const FrameJob& job, const FrameClusters& clusters,
                      const std::array<Span<uint32_t>, kMaxTables>& offsets);

}  // namespace levee::tpc
