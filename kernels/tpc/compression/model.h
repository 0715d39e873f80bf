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

  LEVEE_HD uint16_t PlaceOf(uint32_t cluster) const {
    return reduce::SegmentOf(cluster, kSectorRows, [&](uint32_t place) { return frame.row_offsets[place]; });
  }

  LEVEE_HD Record JumpTo(uint32_t cluster) const {
    const Cluster& whole = frame.clusters[cluster];
    return {precision == Precision::kRounded ? Rounded(whole) : whole, Record::kJump, PlaceOf(cluster)};
  }

  // Calls visit(number, cluster), where no two hits of the frame have the same number.
  template <class Visit>
  LEVEE_HD void ForEachHit(uint32_t track, Visit visit) const {
    uint32_t number = tracks.tracks[track].hits_at;
    for (const uint32_t cluster : tracks.HitsOf(track)) {
      if (cluster != kNone) visit(number, cluster);
      ++number;
    }
  }
};

// A cluster that tracks share is stored with the first.
struct ChooseKeepers {
  Model model;

  LEVEE_HD size_t count() const { return model.tracks.count(); }
  LEVEE_HD void operator()(uint32_t track) const {
    model.ForEachHit(track, [&](uint32_t hit, uint32_t cluster) { AtomicMin(model.space.keepers[cluster], hit); });
  }
};

struct CountTrackRecords {
  Model model;

  LEVEE_HD size_t count() const { return model.tracks.count(); }
  LEVEE_HD void operator()(uint32_t track) const {
    uint32_t kept = 0;
    model.ForEachHit(track,
                     [&](uint32_t hit, uint32_t cluster) { kept += model.space.keepers[cluster] == hit ? 1 : 0; });
    model.space.track_records[track] = kept;
  }
};

// A block takes the free clusters of each sector, and one more takes the tracks.
struct PlaceRecords {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  Model model;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const CompressionSpace& space = model.space;
    const auto sector = static_cast<int>(thread.block());
    if (sector == kSectors) {
      const uint32_t total = reduce::PlaceInBlock(
          thread, shared, model.tracks.count(), 0, [&](uint32_t i) { return space.track_records[i]; },
          [&](uint32_t i, uint32_t offset, uint32_t) { space.track_records[i] = offset; });
      if (thread.index() == 0) space.state->track_clusters = total;
      return;
    }
    const uint32_t first = model.frame.First(sector, 0);
    const uint32_t total = reduce::PlaceInBlock(
        thread, shared, model.frame.First(sector + 1, 0) - first, 0,
        [&](uint32_t i) { return space.keepers[first + i] == kNone ? 1U : 0U; },
        [&](uint32_t i, uint32_t offset, uint32_t) { space.free_clusters[first + offset] = first + i; });
    if (thread.index() == 0) space.state->free_clusters[sector] = total;
  }
};

struct RecordTracks {
  Model model;

  LEVEE_HD size_t count() const { return model.tracks.count(); }
  LEVEE_HD void operator()(uint32_t track) const {
    uint32_t next = model.space.track_records[track];
    int last_place = kSectorRows;
    Predictor predictor;
    model.ForEachHit(track, [&](uint32_t hit, uint32_t cluster) {
      if (model.space.keepers[cluster] != hit) return;
      Record record = model.JumpTo(cluster);
      const int row = record.place % kRows, rows_ahead = record.place - last_place;
      last_place = record.place;
      // In another sector the track simply starts again.
      if (rows_ahead <= 0 || rows_ahead > row) {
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

struct RecordFreeClusters {
  Model model;

  LEVEE_HD size_t count() const { return model.frame.count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const CompressionSpace& space = model.space;
    const auto first_of = [&](uint32_t sector) { return model.frame.First(static_cast<int>(sector), 0); };
    const uint32_t sector = reduce::SegmentOf(item, kSectors, first_of), index = item - first_of(sector);
    if (index >= space.state->free_clusters[sector]) return;
    uint32_t at = space.state->track_clusters + index;
    for (uint32_t earlier = 0; earlier < sector; ++earlier) at += space.state->free_clusters[earlier];
    Record record = model.JumpTo(space.free_clusters[item]);
    if (index > 0 && space.free_clusters[item - 1] >= model.frame.row_offsets[record.place]) {
      record.step = Record::kSameRow;
      const uint32_t last_time = model.frame.clusters[space.free_clusters[item - 1]].time_packed();
      SetTime(record.cluster, record.cluster.time_packed() - last_time);
    }
    space.records[at] = record;
  }
};

}  // namespace levee::tpc
