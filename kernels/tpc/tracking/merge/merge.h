// Sector tracks whose ends chose each other form a chain, and the hits of a chain are one track.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/merge/extend.h"

namespace levee::tpc {

struct Chains {
  // Returns the sector track that is joined to this end, or kNone.
  LEVEE_HD uint32_t JoinedTo(uint32_t slot, End end) const {
    const uint64_t claim = sector_tracks[slot].joins[end];
    const auto other = static_cast<uint32_t>(claim);
    return claim != 0 && sector_tracks[other].joins[Opposite(end)] == JoinClaim(sector_tracks, slot) ? other : kNone;
  }

  // Calls visit(point) for the hits of the chain that starts at `slot`, from the inside out.
  template <class Visit>
  LEVEE_HD void ForEachHit(uint32_t slot, Visit visit) const {
    constexpr int kMaxChainLinks = 32;  // No real track has so many, and it bounds the time.
    const auto visit_piece = [&](const SectorTrack& track, End end) {
      const Extension& extension = track.ends[end];
      if (extension.piece == kNone) return;
      const Piece& piece = pieces[extension.piece];
      for (int i = 0; i < extension.piece_hits; ++i)
        visit(piece.hits[end == kOuter ? i : extension.piece_hits - 1 - i]);
    };
    visit_piece(sector_tracks[slot], kInner);
    int first_row = sector_tracks[slot].rows[kInner];
    for (int link = 0; link < kMaxChainLinks && slot != kNone; ++link) {
      const SectorTrack& track = sector_tracks[slot];
      const uint32_t next = JoinedTo(slot, kOuter);
      // The track that found the other keeps its end and fills the gap; the other is cut where it was entered.
      const bool leads = next == kNone || track.ends[kOuter].partner == next;
      const int last_row = leads ? track.rows[kOuter] : sector_tracks[next].ends[kInner].entry_row;
      for (int row = first_row; row <= last_row; ++row) {
        const uint32_t point = candidate_hits[track.hits_at + row];
        if (point != kNone) visit(point);
      }
      visit_piece(leads ? track : sector_tracks[next], leads ? kOuter : kInner);
      if (next != kNone) first_row = leads ? track.ends[kOuter].entry_row : sector_tracks[next].rows[kInner];
      slot = next;
    }
  }

  Span<const SectorTrack> sector_tracks;
  Span<const Piece> pieces;
  Span<const uint32_t> candidate_hits;
};

struct MeasureChains {
  Chains chains;
  uint32_t min_clusters;
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<SectorTrack> sector_tracks;

  LEVEE_HD size_t count() const { return SectorItems(*demand, capacity.sector_tracks).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const uint32_t slot = SectorItems(*demand, capacity.sector_tracks)[item].slot;
    if (slot == kNone || chains.JoinedTo(slot, kInner) != kNone) return;
    uint32_t hits = 0;
    chains.ForEachHit(slot, [&](uint32_t) { ++hits; });
    // The curvature is known only after the fit, so any chain may yet count as curling.
    if (kCurlingClusterWeight * hits >= min_clusters) sector_tracks[slot].merged_hits = hits;
  }
};

// Gives each chain the slots of a track and of its hits. A block takes a sector.
struct PlaceTracks {
  static constexpr int kThreads = kLonePlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  TrackingCapacities capacity;
  TrackingDemand* demand;
  Span<SectorTrack> sector_tracks;
  Span<Track> tracks;
  bool summed;  // The first launch only sums up each sector.

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t sector = thread.block(), first = sector * capacity.sector_tracks;
    const Span<SectorTrack> heads = sector_tracks.Sub(first, demand->end[sector]);
    const auto count = static_cast<uint32_t>(heads.size());
    const uint32_t hits = reduce::PlaceInBlock(
        thread, shared, count, summed ? SumBefore(demand->part_hits, sector) : 0,
        [&](uint32_t i) { return heads[i].merged_hits; },
        [&](uint32_t i, uint32_t offset, uint32_t) {
          if (summed) heads[i].merged_at = offset;
        });
    const uint32_t placed = reduce::PlaceInBlock(
        thread, shared, count, summed ? SumBefore(demand->part_tracks, sector) : 0,
        [&](uint32_t i) { return Min(heads[i].merged_hits, 1); },
        [&](uint32_t i, uint32_t offset, uint32_t) {
          if (summed && offset < tracks.size()) tracks[offset].head = first + i;
        });
    if (thread.index() != 0) return;
    if (!summed) {
      demand->part_tracks[sector] = placed;
      demand->part_hits[sector] = hits;
    } else if (sector + 1 == kSectors) {
      demand->tracks = placed;
      demand->track_hits = hits;
    }
  }
};

}  // namespace levee::tpc
