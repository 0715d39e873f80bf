// Sector tracks whose ends chose each other form a chain, and the hits of a chain are one track.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/extend.h"

namespace levee::tpc {

// The sector track that is joined to this end, or kNone.
LEVEE_HD uint32_t JoinedTo(const Workspace& work, uint32_t slot, End end) {
  const uint64_t claim = work.sector_tracks[slot].joins[end];
  const auto other = static_cast<uint32_t>(claim);
  return claim != 0 && work.sector_tracks[other].joins[Opposite(end)] == JoinClaim(work, slot) ? other : kNone;
}

// Calls visit(point) for the hits of the chain that starts at `slot`, from the inside out.
template <class Visit>
LEVEE_HD void ForEachChainHit(const Workspace& work, uint32_t slot, Visit visit) {
  constexpr int kMaxLinksOfFrame = 32;
  const auto visit_piece = [&](const SectorTrack& track, End end) {
    const Extension& extension = track.ends[end];
    if (extension.piece == kNone) return;
    const Piece& piece = work.pieces[extension.piece];
    for (int i = 0; i < extension.piece_hits; ++i) visit(piece.hits[end == kOuter ? i : extension.piece_hits - 1 - i]);
  };
  visit_piece(work.sector_tracks[slot], kInner);
  int first_row = work.sector_tracks[slot].rows[kInner];
  for (int link = 0; link < kMaxLinksOfFrame && slot != kNone; ++link) {
    const SectorTrack& track = work.sector_tracks[slot];
    const uint32_t next = JoinedTo(work, slot, kOuter);
    // The track that found the other keeps its end and fills the gap; the other is cut where it was entered.
    const bool leads = next == kNone || track.ends[kOuter].partner == next;
    const int last_row = leads ? track.rows[kOuter] : work.sector_tracks[next].ends[kInner].entry_row;
    for (int row = first_row; row <= last_row; ++row) {
      const uint32_t point = work.candidate_hits[track.hits_at + row];
      if (point != kNone) visit(point);
    }
    visit_piece(leads ? track : work.sector_tracks[next], leads ? kOuter : kInner);
    if (next != kNone) first_row = leads ? track.ends[kOuter].entry_row : work.sector_tracks[next].rows[kInner];
    slot = next;
  }
}

struct MeasureChains {
  Workspace work;

  LEVEE_HD size_t count() const { return SectorItems(*work.demand, work.room.sector_tracks).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const uint32_t slot = SectorItems(*work.demand, work.room.sector_tracks)[item].slot;
    if (slot == kNone || JoinedTo(work, slot, kInner) != kNone) return;
    uint32_t hits = 0;
    ForEachChainHit(work, slot, [&](uint32_t) { ++hits; });
    if (2 * hits >= work.settings.min_clusters) work.sector_tracks[slot].merged_hits = hits;
  }
};

// One block.
struct PlaceTracks {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  Workspace work;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    uint32_t tracks = 0, hits = 0;
    for (uint32_t sector = 0; sector < kSectors; ++sector) {
      const uint32_t first = sector * work.room.sector_tracks;
      const Span<SectorTrack> heads = work.sector_tracks.Sub(first, work.demand->end[sector]);
      const auto count = static_cast<uint32_t>(heads.size());
      hits = reduce::PlaceInBlock(
          thread, shared, count, hits, [&](uint32_t i) { return heads[i].merged_hits; },
          [&](uint32_t i, uint32_t offset, uint32_t) { heads[i].merged_at = offset; });
      tracks = reduce::PlaceInBlock(
          thread, shared, count, tracks, [&](uint32_t i) { return Min(heads[i].merged_hits, 1); },
          [&](uint32_t i, uint32_t offset, uint32_t) {
            if (offset < work.tracks.size()) work.tracks[offset].head = first + i;
          });
    }
    if (thread.index() != 0) return;
    work.demand->tracks = tracks;
    work.demand->track_hits = hits;
  }
};

}  // namespace levee::tpc
