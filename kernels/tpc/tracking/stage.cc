#include "kernels/tpc/tracking/stage.h"

#include <cmath>
#include <string>

#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "kernels/pipeline/options.h"
#include "kernels/tpc/compression/compress.h"
#include "kernels/tpc/schema.h"
#include "kernels/tpc/settings.h"

namespace levee::tpc {
namespace {

using enum DataType;

static_assert(kRowSeedBuffer + int{kTrackingBuffers} == kCompressedBuffer);

constexpr ColumnSchema kTrackColumn{"track", kU32, "", "From 0 in each frame"};
constexpr int kClusterCountColumn = 10;

// `track` and `n_clusters` stand among the floats.
int ColumnOfReal(int real) { return real + (real <= TrackColumns::kChi2 ? 1 : 2); }

TableSchema TrackTable() {
  return {"tracks",
          "At their innermost cluster, in the frame of its sector",
          true,
          {kTrackColumn,
           {"alpha", kF32, "rad", "The turn about z from the global frame"},
           {"x", kF32, "cm", "Of the row"},
           {"y", kF32, "cm", "Along the row"},
           {"z", kF32, "cm", "It goes with t0"},
           {"sin_phi", kF32, "", "Of the direction, from the x axis"},
           {"tan_lambda", kF32, "", "dz for each cm of transverse path"},
           {"q_over_pt", kF32, "c/GeV", "For a particle that moves outwards"},
           {"t0", kF32, "time bins", "The estimated time of its collision"},
           {"chi2", kF32, "", "With 2 n_clusters - 5 degrees of freedom"},
           {"n_clusters", kU32, "", "Those that the fit kept"},
           {"sigma_y", kF32, "cm", "The error"},
           {"sigma_z", kF32, "cm", "The error, at the given t0"},
           {"sigma_sin_phi", kF32, "", "The error"},
           {"sigma_tan_lambda", kF32, "", "The error"},
           {"sigma_q_over_pt", kF32, "c/GeV", "The error"}}};
}

Precision PrecisionOf(const Options& options) {
  const bool rounded = ChoiceOption(options, "compression", {"lossless", "rounded"}) != 0;
  return rounded ? Precision::kRounded : Precision::kLossless;
}

// A buffer gets no more room than a frame of this size can fill, nor than 32 bits can number.
uint32_t CapacityOf(const Task& task, int buffer, uint64_t most, int copies = 1) {
  return static_cast<uint32_t>(Min(Min(task.capacity.at(buffer), most), UINT32_MAX / copies - 1));
}

TrackingCapacities CapacitiesOf(const Task& task, uint64_t clusters) {
  constexpr uint64_t kMaxHitsForEachCluster = 16;  // Tracks share hits, and a short one may have a piece at both ends.
  const uint64_t sector = Min(clusters, task.capacity[kSectorClusterBuffer]);
  return {.clusters = static_cast<uint32_t>(clusters),
          .row_seeds = CapacityOf(task, kRowSeedBuffer, sector),
          .sector_seeds = CapacityOf(task, kSectorSeedBuffer, sector, kSectors),
          .candidates = CapacityOf(task, kCandidateBuffer, sector, kSectors),
          .candidate_hits = CapacityOf(task, kCandidateHitBuffer, sector * kRows, kSectors),
          .sector_tracks = CapacityOf(task, kSectorTrackBuffer, sector, kSectors),
          .pieces = CapacityOf(task, kPieceBuffer, sector, kSectors),
          .tracks = CapacityOf(task, kTrackBuffer, clusters),
          .track_hits = CapacityOf(task, kTrackHitBuffer, clusters * kMaxHitsForEachCluster)};
}

// Returns the sum of its clusters' neighbours that a frame of this size may have. docs/tpc-tracking.md compares it with
// the sums of simulated frames.
uint64_t NeighboursAllowed(uint64_t bytes) {
  constexpr uint64_t kInAnyFrame = 250'000, kPerByte = 2;
  return kInAnyFrame + kPerByte * bytes;
}

uint32_t CompressedCapacity(const Task& task, uint64_t clusters) {
  constexpr uint64_t kMaxTableBytes = 16 << 10, kMaxClusterBytes = 32;
  return CapacityOf(task, kCompressedBuffer, kMaxTableBytes + clusters * kMaxClusterBytes);
}

bool Wanted(const Task& task) {
  return task.selection.Has(kTrackTable) || task.selection.Has(kTrackClusterTable) ||
         task.selection.Has(kCompressedTable);
}

}  // namespace

void AddTrackingToSchema(Schema& schema) {
  schema.options.insert(
      schema.options.end(),
      {{"field_tesla", "0.5", "The uniform field along z, of either sign"},
       {"drift_per_bin", "0.515", "The drift speed, in cm a time bin"},
       {"shaping_delay", "1", "The time bins by which a cluster is late"},
       {"radiation_length", "28000", "Of the gas, in cm"},
       {"energy_loss", "1.7", "In the gas at the minimum of ionisation, in keV a cm"},
       {"follow_chi2", "14", "A track takes no cluster further than this from its prediction"},
       {"outlier_chi2", "11", "The fit drops a cluster further than this from the rest of its track"},
       {"max_gap_rows", "6", "More empty rows than this end the search along a track"},
       {"min_clusters", "24", "The fewest on a track; half as many where it curls within a radius of 67 cm"},
       {"compression", "lossless", "lossless, or rounded to keep 4 bits of each charge and 3 of each width"}});
  schema.tables.insert(schema.tables.end(),
                       {TrackTable(),
                        {"track_clusters",
                         "The clusters of each track, from the outside in",
                         true,
                         {kTrackColumn, {"cluster", kU32, "", "Its row among the frame's clusters, from 0"}}},
                        {"compressed",
                         "All the frame's clusters as one stream, for levee decompress",
                         true,
                         {{"bytes", kU8, "", "The stream"}}}});
  schema.buffers.insert(schema.buffers.end(),
                        {{"row_seeds", "The track seeds of a row", 1'000, 25'000},
                         {"sector_seeds", "The track seeds of a sector", 6'000, 25'000},
                         {"candidates", "The track candidates of a sector", 3'000, 12'000},
                         {"candidate_hits", "The rows of all candidates of a sector", 300'000, 1'000'000},
                         {"sector_tracks", "The tracks of a sector before merging", 2'000, 8'000},
                         {"pieces", "The extrapolated pieces of a sector's tracks", 500, 2'000},
                         {"tracks", "The merged tracks of a frame", 8'000, 40'000},
                         {"track_hits", "The clusters of all merged tracks", 330'000, 700'000},
                         {"compressed", "The bytes of a frame's compressed stream", 2'000'000, 8'000'000}});
}

TrackingSettings TrackingSettingsOf(const Options& options) {
  constexpr float kMinField = 0.05F, kGevPerKev = 1e-6F;
  const TrackingSettings settings{.field_tesla = RealOption<float>(options, "field_tesla", -2, 2),
                                  .drift_per_bin = RealOption<float>(options, "drift_per_bin", 0.05F, 5),
                                  .shaping_delay_bins = RealOption<float>(options, "shaping_delay", -100, 100),
                                  .radiation_length = RealOption<float>(options, "radiation_length", 100, 1e9F),
                                  .energy_loss = kGevPerKev * RealOption<float>(options, "energy_loss", 0, 20),
                                  .follow_chi2 = RealOption<float>(options, "follow_chi2", 1, 100),
                                  .outlier_chi2 = RealOption<float>(options, "outlier_chi2", 1, 1000),
                                  .max_gap_rows = WholeOption(options, "max_gap_rows", 1, kRows),
                                  .min_clusters = WholeOption(options, "min_clusters", 10, kRows)};
  if (std::abs(settings.field_tesla) < kMinField) {
    throw InvalidInput("option field_tesla is " + Quoted(options.at("field_tesla")) +
                       "; the tracker needs a field of at least " + FloatText(kMinField) + " T, of either sign");
  }
  return settings;
}

void CheckTrackingOptions(const Options& options) {
  TrackingSettingsOf(options);
  PrecisionOf(options);
}

EventNeeds TrackingNeeds(const Task& task, uint64_t clusters) {
  if (!Wanted(task)) return {};
  EventNeeds needs{.scratch_bytes = 2 * ScratchBytes<uint32_t>(2)};
  const TakeMemory count = [&](size_t bytes) {
    needs.scratch_bytes += ScratchBytes<std::byte>(bytes);
    return Span<std::byte>();
  };
  const TrackingCapacities capacity = CapacitiesOf(task, clusters);
  const Workspace work = MakeWorkspace(capacity, count);
  if (task.selection.Has(kCompressedTable)) MakeCompressionSpace(work, count);
  needs.rows[kTrackTable] = capacity.tracks;
  needs.rows[kTrackClusterTable] = capacity.track_hits;
  needs.rows[kCompressedTable] = CompressedCapacity(task, clusters);
  return needs;
}

void TrackAndCompress(const FrameJob& job, const FrameClusters& clusters,
                      const std::array<Span<uint32_t>, kMaxTables>& offsets) {
  const Task& task = job.task;
  if (!Wanted(task)) return;
  const Batch& batch = job.batch;
  const TakeMemory take = [&](size_t bytes) { return batch.Scratch<std::byte>(bytes); };
  const auto offsets_of = [&](int table) {
    return task.selection.Has(table) ? offsets.at(table).Sub(job.event, 2) : batch.ZeroedScratch<uint32_t>(2);
  };
  const auto report = [&](int buffer) { return FrameLog{batch.errors(), job.event, batch.demand().Sub(buffer)}; };

  TrackColumns columns{.track = batch.Column<uint32_t>(kTrackTable, 0),
                       .n_clusters = batch.Column<uint32_t>(kTrackTable, kClusterCountColumn),
                       .hit_track = batch.Column<uint32_t>(kTrackClusterTable, 0),
                       .hit_cluster = batch.Column<uint32_t>(kTrackClusterTable, 1),
                       .track_offsets = offsets_of(kTrackTable),
                       .hit_offsets = offsets_of(kTrackClusterTable)};
  for (int i = 0; i < TrackColumns::kReals; ++i)
    columns.reals.at(i) = batch.Column<float>(kTrackTable, ColumnOfReal(i));
  TrackingCapacities capacity = CapacitiesOf(task, clusters.clusters.size());
  capacity.neighbours = NeighboursAllowed(job.bytes.size());
  const Workspace work = MakeWorkspace(capacity, take);
  const FrameTracks tracks =
      FindTracks(batch.stream(), work, clusters, TrackingSettingsOf(task.options), columns, report(kRowSeedBuffer));

  if (!task.selection.Has(kCompressedTable)) return;
  Compress(batch.stream(), MakeCompressionSpace(work, take), clusters, tracks,
           {PrecisionOf(task.options), batch.Column<uint8_t>(kCompressedTable, 0),
            CompressedCapacity(task, capacity.clusters), offsets_of(kCompressedTable), &job.frame->failed},
           report(kCompressedBuffer));
}

}  // namespace levee::tpc
