// The tables of the tracker and the compressor: their schemas, and their columns in a batch.
#pragma once

#include "kernels/pipeline/batch.h"
#include "kernels/tpc/tracking/tracker.h"

namespace levee::tpc {

// Appends the tables from kTrackTable to kCompressedTable.
void AddDefaultTables(Schema& schema);
// Appends the tables from kCovarianceTable on, which a request gets only if it names them.
void AddTablesByName(Schema& schema);

// Tells whether any selected table has the rows of `tracks` or of `track_clusters`.
bool HasTrackTables(const Selection& selection);
// Tells whether a selected column needs the legs of curlers linked.
bool HasLegColumns(const Selection& selection);

// Returns all columns, but no offsets.
TrackColumns TrackColumnsOf(const Batch& batch);

}  // namespace levee::tpc
