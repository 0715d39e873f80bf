// Turns each cluster into a record of small numbers: along its track if it has one, else along its row.
#pragma once

#include <cstdint>

#include "kernels/reduce/place.h"
#include "kernels/tpc/compression/compress.h"
#include "kernels/tpc/compression/predictor.h"

namespace levee::tpc {

struct Model {
  CompressionSpace space;
  FrameClusters frame;
  FrameTracks tracks;
  Precision precision;

  // Returns the cluster's SectorRow, which is most often `likely`.
  LEVEE_HD uint32_t PlaceOf(uint32_t cluster, uint32_t likely) const {
    const Span<const uint32_t> offsets = frame.row_offsets;
    if (likely < kSectorRows && offsets[likely] <= cluster && cluster < offsets[likely + 1]) return likely;
    return reduce::SegmentOf(cluster, kSectorRows, [&](uint32_t place) { return offsets[place]; });
  }

  LEVEE_HD Record JumpTo(uint32_t cluster, uint32_t place) const {
    const Cluster& whole = frame.clusters[cluster];
    return Record::Of(precision == Precision::kRounded ? Rounded(whole) : whole, place);
  }

  // Calls visit(number, cluster) for one in `stride` of a track's hits. No two hits of the frame have the same number.
  template <class Visit>
  LEVEE_HD void ForEachHit(uint32_t track, uint32_t first, uint32_t stride, Visit visit) const {
    const uint32_t hits_at = tracks.tracks[track].hits_at;
    const Span<const uint32_t> hits = tracks.HitsOf(track);
    for (uint32_t i = first; i < hits.size(); i += stride) {
      if (hits[i] != kNone) visit(hits_at + i, hits[i]);
    }
  }
};

// A cluster that tracks share is stored with the first. A warp takes a track.
struct ChooseKeepers {
  Model model;

  LEVEE_HD size_t count() const { return model.tracks.count(); }
  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, uint32_t track) const {
    model.ForEachHit(track, thread.rank_in_warp(), Thread::kWarp,
                     [&](uint32_t hit, uint32_t cluster) { AtomicMin(model.space.keepers[cluster], hit); });
  }
};

// A warp counts the free clusters of a row, or the clusters that a track stores.
struct CountRecords {
  Model model;

  LEVEE_HD size_t count() const { return kSectorRows + size_t{model.tracks.count()}; }
  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, uint32_t item) const {
    const CompressionSpace& space = model.space;
    uint32_t records = 0;
    if (item < kSectorRows) {
      const uint32_t end = model.frame.row_offsets[item + 1];
      for (uint32_t i = model.frame.row_offsets[item] + thread.rank_in_warp(); i < end; i += Thread::kWarp)
        records += space.keepers[i] == kNone ? 1 : 0;
    } else {
      model.ForEachHit(item - kSectorRows, thread.rank_in_warp(), Thread::kWarp,
                       [&](uint32_t hit, uint32_t cluster) { records += space.keepers[cluster] == hit ? 1 : 0; });
    }
    records = reduce::WarpScan(thread, records).total;
    if (thread.rank_in_warp() != 0) return;
    (item < kSectorRows ? space.state->row_records[item] : space.track_records[item - kSectorRows]) = records;
  }
};

// Turns those counts into places. The first of its two blocks takes the tracks, and the second the rows.
struct PlaceRecords {
  static constexpr int kThreads = kLonePlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  Model model;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    CompressionState& state = *model.space.state;
    const bool of_tracks = thread.block() == 0;
    uint32_t* counts = of_tracks ? model.space.track_records.data() : state.row_records.data();
    const uint32_t total = reduce::PlaceInBlock(
        thread, shared, of_tracks ? model.tracks.count() : kSectorRows, 0, [&](uint32_t i) { return counts[i]; },
        [&](uint32_t i, uint32_t offset, uint32_t) { counts[i] = offset; });
    if (of_tracks && thread.index() == 0) state.track_clusters = total;
  }
};

struct RecordTracks {
  Model model;

  LEVEE_HD size_t count() const { return model.tracks.count(); }
  LEVEE_HD void operator()(uint32_t track) const {
    uint32_t next = model.space.track_records[track];
    int last_place = kSectorRows;
    Predictor predictor;
    model.ForEachHit(track, 0, 1, [&](uint32_t hit, uint32_t cluster) {
      if (model.space.keepers[cluster] != hit) return;
      const auto place = static_cast<int>(model.PlaceOf(cluster, last_place + 1));
      Record record = model.JumpTo(cluster, place);
      const int row = place % kRows, rows_ahead = place - last_place;
      last_place = place;
      // In another sector or chunk the track simply starts again.
      if (rows_ahead <= 0 || rows_ahead > row || next % kChunkRecords == 0) {
        predictor = Predictor(row, record.cluster);
      } else {
        const Predictor::Guess guess = predictor.MoveTo(row);
        predictor.Learn(record.cluster);
        record.step = Record::kSameRow + rows_ahead;
        record.cluster.pad_packed = Fold(record.cluster.pad_packed - guess.pad, 16);
        SetTime(record.cluster, Fold(record.cluster.time_packed() - guess.time, Cluster::kTimeBits));
      }
      model.space.records[next++] = record;
    });
  }
};

// A block takes a row.
struct RecordFreeClusters {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  Model model;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const CompressionSpace& space = model.space;
    ForEachByBlock(thread, kSectorRows, [&](uint32_t place) {
      const uint32_t first = model.frame.row_offsets[place];
      const Span<uint32_t> listed = space.free_clusters.Sub(first);
      const uint32_t count = reduce::PlaceInBlock(
          thread, shared, model.frame.row_offsets[place + 1] - first, 0,
          [&](uint32_t i) { return space.keepers[first + i] == kNone ? 1U : 0U; },
          [&](uint32_t i, uint32_t offset, uint32_t) { listed[offset] = first + i; });
      if (count == 0) return;
      thread.SyncBlock();
      ForEachInBlock(thread, count, [&](uint32_t i) {
        const uint32_t at = space.state->track_clusters + space.state->row_records[place] + i;
        Record record = model.JumpTo(listed[i], place);
        if (i > 0 && at % kChunkRecords != 0) {
          record.step = Record::kSameRow;
          SetTime(record.cluster, record.cluster.time_packed() - model.frame.clusters[listed[i - 1]].time_packed());
        }
        space.records[at] = record;
      });
    });
  }
};

}  // namespace levee::tpc
