#include "kernels/tpc/tracking/tracker.h"

#include <algorithm>

#include "kernels/device/each_item.h"
#include "kernels/tpc/tracking/fit/fit.h"
#include "kernels/tpc/tracking/fit/output.h"
#include "kernels/tpc/tracking/search/crowding.h"
#include "kernels/tpc/tracking/search/recount.h"
#include "kernels/tpc/tracking/search/select.h"

namespace levee::tpc {
namespace {

// The cuts of the passes were tuned on simulated frames.
constexpr std::array<Pass, kSearchPasses> kPasses{{
    {.least_links = 6, .max_slope_y = 1, .max_slope_z = 1.8F, .least_hits = 30},
    {.least_links = 3, .max_slope_y = 2, .max_slope_z = 3, .least_hits = 15},
    {.least_links = 2, .max_slope_y = 2.5F, .max_slope_z = 4, .least_hits = 10},
}};
static_assert(std::ranges::all_of(kPasses, [](const Pass& pass) { return pass.least_links + 1 >= kMinSeedPoints; }));

void LimitCrowding(Stream& stream, const Workspace& work, const FrameClusters& frame, const FrameLog& report) {
  const TrackingCapacities& capacity = work.capacity;
  Crowding* crowding = &work.demand->crowding;
  LaunchEach(stream, capacity.clusters / SumNeighbours::kClustersPerSample, SumNeighbours{frame, crowding});
  LaunchEach(stream, capacity.clusters, MarkCrowdedPoints{frame, capacity.neighbours, crowding, work.points});
  LaunchEach(stream, 1, ReportCrowding{frame, capacity.neighbours, crowding, report});
}

void FindSectorTracks(Stream& stream, const Workspace& work, const PointGrid& grid, const FrameClusters& frame,
                      const Pass& pass) {
  const TrackingCapacities& capacity = work.capacity;
  const Links links{work.up, work.down};
  const size_t candidates = SectorItems::Most(capacity.candidates);
  LaunchEach(stream, capacity.clusters, LinkPoints{grid, frame, work.owners, work.up, work.down, pass});
  LaunchEach(stream, capacity.clusters, MarkSeeds{frame, links, work.claims, pass});
  Launch(stream, kSectors, PlaceSeeds{capacity, work.demand, work.rows, work.claims, work.seeds});
  LaunchEach(stream, SectorItems::Most(capacity.sector_seeds),
             FollowSeeds{grid, capacity, work.demand, links, work.seeds, work.claims});
  Launch(stream, kSectors,
         PlaceCandidates{capacity, work.demand, work.points, work.claims, work.seeds, work.candidates});
  LaunchEach(stream, candidates,
             FollowCandidates{grid, capacity, work.demand, work.seeds, work.owners, work.candidates,
                              work.candidate_hits, work.claims});
  LaunchEach(
      stream, candidates,
      SelectCandidates{capacity, work.demand, work.claims, work.owners, work.candidate_hits, work.candidates, pass});
  Launch(stream, kSectors, PlaceSectorTracks{capacity, work.demand, work.candidates, work.sector_tracks});
  LaunchEach(stream, SectorItems::Most(capacity.sector_tracks),
             OwnPoints{grid, capacity, work.demand, work.candidates, work.candidate_hits, work.claims, work.owners,
                       work.sector_tracks});
}

void MergeSectorTracks(Stream& stream, const Workspace& work, const PointGrid& grid, const Chains& chains) {
  const TrackingCapacities& capacity = work.capacity;
  const Extender extender{grid, work.candidate_hits, work.owners, work.sector_tracks, capacity.sector_tracks};
  const size_t sector_tracks = SectorItems::Most(capacity.sector_tracks);
  LaunchEach(stream, kSectors, TurnToSectorTracks{capacity, work.demand});
  for (const End end : {kInner, kOuter})
    LaunchEach(stream, sector_tracks, ExtendSectorTracks{extender, capacity, work.demand, work.sector_tracks, end});
  Launch(stream, kSectors, PlacePieces{capacity, work.demand, work.sector_tracks, work.pieces});
  LaunchEach(stream, SectorItems::Most(capacity.pieces), FillPieces{extender, capacity, work.demand, work.pieces});
  LaunchEach(stream, kSectors, TurnToSectorTracks{capacity, work.demand});
  LaunchEach(stream, sector_tracks,
             MeasureChains{chains, grid.settings.min_clusters, capacity, work.demand, work.sector_tracks});
  Launch(stream, 1, PlaceTracks{capacity, work.demand, work.sector_tracks, work.tracks});
}

void RecountAfterOverflow(Stream& stream, const Workspace& work, const PointGrid& grid, const FrameClusters& frame) {
  using enum RecountSeeds::Step;
  const Links links{work.up, work.down};
  const size_t points = work.capacity.clusters;
  Recount* recount = &work.demand->recount;
  LaunchEach(stream, kSectorRows, DetectOverflow{frame, work.capacity, work.demand});
  LaunchEach(stream, points, StartRecount{work.demand, work.owners});
  for (int number = 0; number < kSearchPasses; ++number) {
    const Pass& pass = kPasses.at(number);
    LaunchEach(stream, points, RelinkPoints{{grid, frame, work.owners, work.up, work.down, pass}, recount});
    LaunchEach(stream, points, ListSeeds{work.points, links, work.claims, work.recounted_seeds, recount, pass, number});
    for (const RecountSeeds::Step step : {kClaimEnd, kCountCandidate, kClaimHits, kCountTrack}) {
      LaunchEach(
          stream, work.recounted_seeds.size(),
          RecountSeeds{grid, links, work.claims, work.owners, work.recounted_seeds, work.demand, pass, number, step});
    }
  }
  LaunchEach(stream, kSectors, FinishRecount{work.demand});
}

}  // namespace

Workspace MakeWorkspace(const TrackingCapacities& capacity, const TakeMemory& take) {
  Workspace work{.capacity = capacity};
  const auto give = [&]<class T>(Span<T>& span, size_t count) { span = take(count * sizeof(T)).As<T>(); };
  work.demand = take(sizeof(TrackingDemand)).As<TrackingDemand>().data();
  give(work.rows, kSectorRows);
  give(work.points, capacity.clusters);
  give(work.cells, capacity.clusters);
  give(work.up, capacity.clusters);
  give(work.down, capacity.clusters);
  give(work.claims, capacity.clusters);
  give(work.owners, capacity.clusters);
  give(work.seeds, size_t{kSectors} * capacity.sector_seeds);
  give(work.candidates, size_t{kSectors} * capacity.candidates);
  give(work.candidate_hits, size_t{kSectors} * capacity.candidate_hits);
  give(work.sector_tracks, size_t{kSectors} * capacity.sector_tracks);
  give(work.pieces, size_t{kSectors} * capacity.pieces);
  give(work.tracks, capacity.tracks);
  give(work.track_hits, capacity.track_hits);
  const size_t prediction_bytes = capacity.track_hits * sizeof(Estimate);
  const size_t recount_bytes = capacity.clusters / kMinSeedPoints * sizeof(RecountedSeed);
  const Span<std::byte> reused = take(Max(prediction_bytes, recount_bytes));
  work.predictions = reused.Sub(0, prediction_bytes).As<Estimate>();
  work.recounted_seeds = reused.Sub(0, recount_bytes).As<RecountedSeed>();
  return work;
}

FrameTracks FindTracks(Stream& stream, const Workspace& work, const FrameClusters& frame,
                       const TrackingSettings& settings, const TrackColumns& columns, const FrameLog& report) {
  const PointGrid grid{settings, work.rows, work.points, work.cells};
  const Chains chains{work.sector_tracks, work.pieces, work.candidate_hits};
  stream.Fill(work.demand, 0, sizeof(TrackingDemand));
  LaunchEach(stream, kSectorRows, DescribeRows{frame, work.rows});
  LaunchEach(stream, work.capacity.clusters,
             MakePoints{settings, frame, work.rows, work.points, work.cells, work.claims, work.owners});
  LimitCrowding(stream, work, frame, report);
  for (const Pass& pass : kPasses) FindSectorTracks(stream, work, grid, frame, pass);
  MergeSectorTracks(stream, work, grid, chains);
  LaunchEach(stream, work.capacity.tracks,
             FitTracks{grid, chains, work.capacity, work.demand, work.tracks, work.track_hits, work.predictions});
  RecountAfterOverflow(stream, work, grid, frame);
  Launch(stream, 1,
         FinishTracks{work.capacity, work.demand, work.sector_tracks, work.tracks, columns.track_offsets,
                      columns.hit_offsets, report});

  const FrameTracks tracks{work.tracks, work.track_hits, &work.demand->tracks};
  LaunchEach(stream, work.capacity.tracks, WriteTracks{tracks, columns});
  if (!columns.hit_track.empty() || !columns.hit_cluster.empty()) {
    LaunchStrided(stream, work.capacity.tracks, WriteTrackHits{tracks, columns});
  }
  return tracks;
}

}  // namespace levee::tpc
