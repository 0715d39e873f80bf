#include "kernels/tpc/tracking/tracker.h"

#include "kernels/device/each_item.h"
#include "kernels/tpc/tracking/fit.h"
#include "kernels/tpc/tracking/output.h"
#include "kernels/tpc/tracking/select.h"

namespace levee::tpc {
namespace {

constexpr std::array<Pass, 3> kPasses{{
    {.least_links = 6, .max_slope_y = 1, .max_slope_z = 1.8F, .least_hits = 30},
    {.least_links = 3, .max_slope_y = 2, .max_slope_z = 3, .least_hits = 15},
    {.least_links = 2, .max_slope_y = 2.5F, .max_slope_z = 4, .least_hits = 10},
}};

void FindSectorTracks(Stream& stream, const Workspace& work, const Pass& pass) {
  const TrackingCapacities& room = work.room;
  LaunchEach(stream, room.clusters, LinkPoints{work, pass});
  LaunchEach(stream, room.clusters, MarkSeeds{work, pass});
  Launch(stream, kSectors, PlaceSeeds{work});
  LaunchEach(stream, SectorItems::Most(room.sector_seeds), FollowSeeds{work});
  Launch(stream, kSectors, PlaceCandidates{work});
  LaunchEach(stream, SectorItems::Most(room.candidates), FollowCandidates{work});
  LaunchEach(stream, SectorItems::Most(room.candidates), SelectCandidates{work, pass});
  Launch(stream, kSectors, PlaceSectorTracks{work});
  LaunchEach(stream, SectorItems::Most(room.sector_tracks), OwnPoints{work});
}

void MergeSectorTracks(Stream& stream, const Workspace& work) {
  const size_t sector_tracks = SectorItems::Most(work.room.sector_tracks);
  LaunchEach(stream, kSectors, TurnToSectorTracks{work});
  for (const End end : {kInner, kOuter}) LaunchEach(stream, sector_tracks, ExtendSectorTracks{work, end});
  Launch(stream, kSectors, PlacePieces{work});
  LaunchEach(stream, SectorItems::Most(work.room.pieces), FillPieces{work});
  LaunchEach(stream, kSectors, TurnToSectorTracks{work});
  LaunchEach(stream, sector_tracks, MeasureChains{work});
  Launch(stream, 1, PlaceTracks{work});
}

}  // namespace

Workspace MakeWorkspace(const TrackingCapacities& room, const TakeMemory& take) {
  Workspace work{.room = room};
  const auto give = [&]<class T>(Span<T>& span, size_t count) { span = take(count * sizeof(T)).As<T>(); };
  work.demand = take(sizeof(TrackingDemand)).As<TrackingDemand>().data();
  give(work.rows, kSectorRows);
  give(work.points, room.clusters);
  give(work.cells, room.clusters);
  give(work.up, room.clusters);
  give(work.down, room.clusters);
  give(work.claims, room.clusters);
  give(work.owners, room.clusters);
  give(work.seeds, size_t{kSectors} * room.sector_seeds);
  give(work.candidates, size_t{kSectors} * room.candidates);
  give(work.candidate_hits, size_t{kSectors} * room.candidate_hits);
  give(work.sector_tracks, size_t{kSectors} * room.sector_tracks);
  give(work.pieces, size_t{kSectors} * room.pieces);
  give(work.tracks, room.tracks);
  give(work.track_hits, room.track_hits);
  give(work.predictions, room.track_hits);
  return work;
}

FrameTracks FindTracks(Stream& stream, Workspace work, const FrameClusters& frame, const TrackingSettings& settings,
                       const TrackColumns& columns, const FrameLog& report) {
  work.frame = frame;
  work.settings = settings;
  stream.Fill(work.demand, 0, sizeof(TrackingDemand));
  LaunchEach(stream, kSectorRows, DescribeRows{work});
  LaunchEach(stream, work.room.clusters, MakePoints{work});
  for (const Pass& pass : kPasses) FindSectorTracks(stream, work, pass);
  MergeSectorTracks(stream, work);
  LaunchEach(stream, work.room.tracks, FitTracks{work});
  Launch(stream, 1, FinishTracks{work, columns.track_offsets, columns.hit_offsets, report});
  const FrameTracks tracks{work.tracks, work.track_hits, &work.demand->tracks};
  LaunchEach(stream, work.room.tracks, WriteTracks{tracks, columns});
  if (!columns.hit_track.empty() || !columns.hit_cluster.empty()) {
    LaunchStrided(stream, work.room.tracks, WriteTrackHits{tracks, columns});
  }
  return tracks;
}

}  // namespace levee::tpc
