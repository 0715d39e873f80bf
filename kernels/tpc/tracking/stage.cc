#include "kernels/tpc/tracking/stage.h"

#include <string>

#include "kernels/pipeline/options.h"
#include "kernels/tpc/compression/compress.h"
#include "kernels/tpc/schema.h"
#include "kernels/tpc/settings.h"
#include "kernels/tpc/tracking/tables.h"

namespace levee::tpc {
namespace {

static_assert(kRowSeedBuffer + int{kTrackingBuffers} == kCompressedBuffer);

// Returns the task's constants, each from its option if that is given, and else from the conditions.
Constants ConstantsOf(const Task& task) {
  const Conditions* conditions = HostConditionsOf(task);
  Constants constants = conditions != nullptr ? conditions->constants : Constants();
  for (const ConstantSchema& constant : kConstants) {
    const auto option = task.options.find(constant.name);
    if (option == task.options.end() || option->second == "auto") continue;
    if (!constant.Parse(option->second, constants))
      RefuseOption(task.options, option->first, constant.Allowed() + ", or be auto");
  }
  return constants;
}

Imperfections ImperfectionsOf(const Task& task) {
  const Conditions* conditions = HostConditionsOf(task);
  return {CorrectionMapOf(task), conditions != nullptr ? conditions->field : FieldShape()};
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
  const uint32_t tracks = CapacityOf(task, kTrackBuffer, clusters);
  return {.clusters = static_cast<uint32_t>(clusters),
          .row_seeds = CapacityOf(task, kRowSeedBuffer, sector),
          .sector_seeds = CapacityOf(task, kSectorSeedBuffer, sector, kSectors),
          .candidates = CapacityOf(task, kCandidateBuffer, sector, kSectors),
          .candidate_hits = CapacityOf(task, kCandidateHitBuffer, sector * kRows, kSectors),
          .sector_tracks = CapacityOf(task, kSectorTrackBuffer, sector, kSectors),
          .pieces = CapacityOf(task, kPieceBuffer, sector, kSectors),
          .tracks = tracks,
          .track_hits = CapacityOf(task, kTrackHitBuffer, clusters * kMaxHitsForEachCluster),
          .legs = HasLegColumns(task.selection) ? tracks : 0};
}

// Returns the sum of its clusters' neighbours that a frame of this size may have. docs/pipelines/tpc-tracking.md
// compares it with the sums of simulated frames.
uint64_t NeighboursAllowed(uint64_t bytes) {
  constexpr uint64_t kInAnyFrame = 250'000, kPerByte = 2;
  return kInAnyFrame + kPerByte * bytes;
}

uint32_t CompressedCapacity(const Task& task, uint64_t clusters) {
  constexpr uint64_t kMaxTableBytes = 16 << 10, kMaxClusterBytes = 32;
  return CapacityOf(task, kCompressedBuffer, kMaxTableBytes + clusters * kMaxClusterBytes);
}

bool Wanted(const Task& task) { return HasTrackTables(task.selection) || task.selection.Has(kCompressedTable); }

}  // namespace

void AddTrackingToSchema(Schema& schema) {
  schema.options.insert(
      schema.options.end(),
      {{"field_tesla", "auto", "The nominal field along z, of either sign, or 0; auto for that of the conditions"},
       {"drift_per_bin", "auto", "The drift speed, in cm a time bin; auto for that of the conditions"},
       {"shaping_delay", "auto", "The time bins by which a cluster is late; auto for those of the conditions"},
       {"radiation_length", "28000", "Of the gas, in cm"},
       {"energy_loss", "1.7", "In the gas at the minimum of ionisation, in keV a cm"},
       {"follow_chi2", "14", "A track takes no cluster further than this from its prediction"},
       {"outlier_chi2", "11", "The fit drops a cluster further than this from the rest of its track"},
       {"max_gap_rows", "6", "More empty rows than this end the search along a track"},
       {"min_clusters", "24", "The fewest on a track; half as many where it curls within a radius of 67 cm"},
       {"compression", "lossless", "lossless, or rounded to keep 4 bits of each charge and 3 of each width"}});
  AddDefaultTables(schema);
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

TrackingSettings TrackingSettingsOf(const Task& task) {
  constexpr float kGevPerKev = 1e-6F;
  const Options& options = task.options;
  const Constants constants = ConstantsOf(task);
  return {.field_tesla = constants.field_tesla,
          .drift_per_bin = constants.drift_per_bin,
          .shaping_delay_bins = constants.shaping_delay_bins,
          .mip_charge = constants.mip_charge,
          .radiation_length = RealOption<float>(options, "radiation_length", 100, 1e9F),
          .energy_loss = kGevPerKev * RealOption<float>(options, "energy_loss", 0, 20),
          .follow_chi2 = RealOption<float>(options, "follow_chi2", 1, 100),
          .outlier_chi2 = RealOption<float>(options, "outlier_chi2", 1, 1000),
          .max_gap_rows = WholeOption(options, "max_gap_rows", 1, kRows),
          .min_clusters = WholeOption(options, "min_clusters", 10, kRows)};
}

void CheckTrackingOptions(const Task& task) {
  TrackingSettingsOf(task);
  PrecisionOf(task.options);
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
  for (int table = 0; table <= kResidualTable; ++table) {
    if (RowsOfTable(table) == kTrackTable) needs.rows.at(table) = capacity.tracks;
    if (RowsOfTable(table) == kTrackClusterTable) needs.rows.at(table) = capacity.track_hits;
  }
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
    return !offsets.at(table).empty() ? offsets.at(table).Sub(job.event, 2) : batch.ZeroedScratch<uint32_t>(2);
  };
  const auto report = [&](int buffer) { return FrameLog{batch.errors(), job.event, batch.demand().Sub(buffer)}; };

  TrackColumns columns = TrackColumnsOf(batch);
  columns.track_offsets = offsets_of(kTrackTable);
  columns.hit_offsets = offsets_of(kTrackClusterTable);
  TrackingCapacities capacity = CapacitiesOf(task, clusters.clusters.size());
  capacity.neighbours = NeighboursAllowed(job.bytes.size());
  const Workspace work = MakeWorkspace(capacity, take);
  const FrameTracks tracks = FindTracks(batch.stream(), work, clusters, TrackingSettingsOf(task), ImperfectionsOf(task),
                                        columns, report(kRowSeedBuffer));

  for (int table = 0; table <= kResidualTable; ++table) {
    if (RowsOfTable(table) == kTrackTable || RowsOfTable(table) == kTrackClusterTable) job.SetComplete(table);
  }
  if (!task.selection.Has(kCompressedTable)) return;
  Compress(batch.stream(), MakeCompressionSpace(work, take), clusters, tracks,
           {PrecisionOf(task.options), batch.Column<uint8_t>(kCompressedTable, 0),
            CompressedCapacity(task, capacity.clusters), offsets_of(kCompressedTable), &job.frame->failed},
           report(kCompressedBuffer));
}

}  // namespace levee::tpc
