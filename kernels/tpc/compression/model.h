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

  // Returns the cluster's SectorRow.
  LEVEE_HD uint32_t PlaceOf(uint32_t cluster) const {
    return reduce::SegmentOf(cluster, kSectorRows, [&](uint32_t place) { return frame.row_offsets[place]; });
  }

  LEVEE_HD Record JumpTo(uint32_t cluster, uint32_t place) const {
    const Cluster& whole = frame.clusters[cluster];
    return Record::Of(precision == Precision::kRounded ? Rounded(whole) : whole, place);
  }

  // A warp shares out a track's hits to visit(number, cluster). No two hits of the frame have the same number.
  template <class Thread, class Visit>
  LEVEE_HD void ForEachHit(const Thread& thread, uint32_t track, Visit visit) const {
    const uint32_t hits_at = tracks.tracks[track].hits_at;
    const Span<const uint32_t> hits = tracks.HitsOf(track);
    for (uint32_t i = thread.rank_in_warp(); i < hits.size(); i += Thread::kWarp) {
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
    model.ForEachHit(thread, track,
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
      model.ForEachHit(thread, item - kSectorRows,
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

// A warp copies the clusters of a track into its records, still whole. All but the first get the step kGoesOn.
struct GatherTracks {
  static constexpr uint32_t kGoesOn = Record::kSameRow + 1;

  Model model;

  LEVEE_HD size_t count() const { return model.tracks.count(); }
  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, uint32_t track) const {
    const uint32_t hits_at = model.tracks.tracks[track].hits_at, first = model.space.track_records[track];
    const Span<const uint32_t> hits = model.tracks.HitsOf(track);
    for (uint32_t i = thread.rank_in_warp(), next = first; i - thread.rank_in_warp() < hits.size();
         i += Thread::kWarp) {
      const uint32_t cluster = hits.Load(i, kNone);
      const bool is_kept = cluster != kNone && model.space.keepers[cluster] == hits_at + i;
      const uint64_t kept = thread.Ballot(is_kept);
      if (is_kept) {
        const uint32_t at = next + PopCount(kept & LowerRanks(thread));
        Record record = model.JumpTo(cluster, model.PlaceOf(cluster));
        if (at != first) record.step = kGoesOn;
        model.space.records[at] = record;
      }
      next += PopCount(kept);
    }
  }
};

// A thread takes the tracks' records in one chunk, and counts their pads and times from the prediction.
struct PredictTracks {
  Model model;

  LEVEE_HD size_t count() const { return CeilDiv(model.space.state->track_clusters, kChunkRecords); }
  LEVEE_HD void operator()(uint32_t chunk) const {
    const Span<Record> records =
        model.space.records.Sub(0, model.space.state->track_clusters).Sub(size_t{chunk} * kChunkRecords, kChunkRecords);
    int last_place = kSectorRows;
    Predictor predictor;
    Record next = records[0];
    for (uint32_t i = 0; i < records.size(); ++i) {
      Record record = next;
      next = records.Load(i + 1, {});  // It arrives while this record is worked on.
      const int place = record.place, row = place % kRows, rows_ahead = place - last_place;
      last_place = place;
      // In another sector or chunk the track simply starts again.
      if (record.step == Record::kJump || rows_ahead <= 0 || rows_ahead > row) {
        predictor = Predictor(row, record.cluster);
        record.step = Record::kJump;
      } else {
        const Predictor::Guess guess = predictor.MoveTo(row);
        predictor.Learn(record.cluster);
        record.step = Record::kSameRow + rows_ahead;
        record.cluster.pad_packed = Fold(record.cluster.pad_packed - guess.pad, 16);
        SetTime(record.cluster, Fold(record.cluster.time_packed() - guess.time, Cluster::kTimeBits));
      }
      records[i] = record;
    }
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
