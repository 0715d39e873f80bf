// Follows each sector track beyond its ends: over a gap, into the next sector or through the central electrode. The
// free points on the way are an extrapolated piece, and running into the points of another track is the evidence for
// merging the two. So no pairs of tracks have to be sorted or compared.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/follow.h"

namespace levee::tpc {

LEVEE_HD int DirectionOf(End end) { return end == kOuter ? 1 : -1; }
LEVEE_HD End Opposite(End end) { return end == kOuter ? kInner : kOuter; }

// The state at one end of a sector track, where z is 0.
LEVEE_HD Anchored FitTowards(const Workspace& work, const SectorTrack& track, End end) {
  constexpr int kMaxRowsOfTable = 80;
  const Span<const uint32_t> hits = work.candidate_hits.Sub(track.hits_at, track.rows[kOuter] + 1);
  const int direction = DirectionOf(end), to = track.rows[end];
  const auto with_hit = [&](int row) {
    while (hits[row] == kNone) row += direction;
    return row;
  };
  const int from = with_hit(to - direction * Min(track.rows[kOuter] - track.rows[kInner], kMaxRowsOfTable));
  Anchored anchored{{}, work.points[hits[to]].time};
  const auto position = [&](int row) { return work.PositionOf(work.points[hits[row]], anchored.anchor); };
  anchored.state = TrackState::Through(position(Min(from, to)), position(with_hit((from + to) / 2)),
                                       position(Max(from, to)), work.bend());
  const Material material = Material::For(work.settings, anchored.state.q_over_pt, anchored.state.tan_lambda);
  if (anchored.state.MoveTo(position(from).x, work.bend(), {})) anchored.state.Forget(work.bend());
  for (int row = from; row != to + direction; row += direction) {
    if (hits[row] == kNone) continue;
    const Point point = work.points[hits[row]];
    const RowInfo& info = work.RowOf(point);
    if (!anchored.state.MoveTo(info.x, work.bend(), material)) continue;
    anchored.state.Update(Gauge(work, anchored, point.sector, info)(point));
  }
  return anchored;
}

// The first row that lies beyond x in this direction; -1 or kRows if there is none.
LEVEE_HD int RowBeyond(const Workspace& work, float x, int direction) {
  const auto above = static_cast<int>(reduce::SegmentOf(x, kRows + 1, [&](uint32_t n) { return work.rows[n - 1].x; }));
  return direction > 0 ? above : above - 1;
}

// Whether a track that enters `other` at this row, heading for that one's `end`, may be joined to it.
LEVEE_HD bool MayJoin(const SectorTrack& track, End end, const SectorTrack& other, int entry_row) {
  const int direction = DirectionOf(end);
  // A chain that only ever leads outwards cannot close on itself.
  const bool leads_on = end == kOuter ? other.reach2 > track.reach2 : other.reach2 < track.reach2;
  return leads_on && direction * (other.rows[end] - entry_row) > direction * (entry_row - other.rows[Opposite(end)]);
}

// Stores as many of the piece's hits as `hits` has room for.
LEVEE_HD Extension Extend(const Workspace& work, uint32_t slot, End end, Anchored track, bool through_electrode,
                          Span<uint32_t> hits) {
  constexpr float kBorderSlope = 0.176326981F;  // tan(10 degrees).
  constexpr int kVotesToJoin = 4, kHit = 2, kMiss = 1, kLeastPieceScore = 6;
  const SectorTrack& own = work.sector_tracks[slot];
  const int direction = DirectionOf(end);
  int sector = static_cast<int>(slot / work.room.sector_tracks), row = own.rows[end] + direction;
  const Material material = Material::For(work.settings, track.state.q_over_pt, track.state.tan_lambda);
  track.state.Widen(2);  // The last hits of a track are its least certain.
  if (through_electrode) {
    // The electrode is a row or two beyond the last hit, and the other side's z is measured from there.
    sector = (sector + kSectorsPerSide) % kSectors;
    track.state.zz += 0.05F + 16 * Square(track.state.tan_lambda);
  }

  Extension result{.partner = kNone, .piece = kNone, .crosses_electrode = through_electrode};
  uint32_t met = kNone, free_hits = 0, free_before_met = 0;
  int votes = 0, score = 0, best_score = 0, entry_row = 0;
  for (int step = 0; step < kRows && row >= 0 && row < kRows; ++step, row += direction) {
    const RowInfo& info = work.rows[SectorRow(sector, row)];
    if (!track.state.MoveTo(info.x, work.bend(), material)) break;
    const float slope = track.state.y / info.x;
    if (Abs(slope) > kBorderSlope) {
      const int side_start = sector / kSectorsPerSide * kSectorsPerSide;
      const int next = side_start + (sector + (slope > 0 ? 1 : kSectorsPerSide - 1)) % kSectorsPerSide;
      if (!track.state.Rotate(RotationBetween(sector, next), work.bend())) break;
      sector = next;
      row = RowBeyond(work, track.state.x, direction) - direction;
      continue;
    }
    const float beyond_pads = Abs(track.state.y) - info.half_width;
    if (beyond_pads > 0.5F) continue;
    const uint32_t point = TakeBestPoint(work, track, sector, info).point;
    const uint32_t owner = point != kNone ? work.owners[point] : slot;
    if (owner == slot) {
      if (beyond_pads < -0.5F) score -= kMiss;
      if (score < best_score - 2 * static_cast<int>(work.settings.max_gap_rows)) break;
    } else if (owner == kNone) {
      if (free_hits == Piece::kMaxHits) break;
      hits.Store(free_hits++, point);
      if ((score += kHit) <= best_score) continue;
      best_score = score;
      if (score >= kLeastPieceScore) result.piece_hits = free_hits;
    } else {
      if (owner != met) met = owner, votes = 0, entry_row = row, free_before_met = free_hits;
      if (++votes < kVotesToJoin || !MayJoin(own, end, work.sector_tracks[met], entry_row)) continue;
      result.partner = met;
      result.entry_row = entry_row;
      result.piece_hits = free_before_met;
      break;
    }
  }
  return result;
}

// Of the tracks that claim one end, the longest wins.
LEVEE_HD uint64_t JoinClaim(const Workspace& work, uint32_t slot) {
  return uint64_t{work.sector_tracks[slot].hits} << 32 | slot;
}

struct ExtendSectorTracks {
  Workspace work;
  End end;

  LEVEE_HD size_t count() const { return SectorItems(*work.demand, work.room.sector_tracks).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const auto [sector, slot] = SectorItems(*work.demand, work.room.sector_tracks)[item];
    if (slot == kNone) return;
    SectorTrack& track = work.sector_tracks[slot];
    const Anchored anchored = FitTowards(work, track, end);
    const bool nears_electrode = SideOf(sector) * static_cast<float>(DirectionOf(end)) * anchored.state.tan_lambda < 0;
    Extension best{};
    const int tries = nears_electrode ? 2 : 1;
    LEVEE_NO_UNROLL
    for (int tried = 0; tried < tries; ++tried) {
      const Extension found = Extend(work, slot, end, anchored, tried == 1, {});
      // Any track may be tried through the electrode, so chance has more tries there, and a piece needs more hits.
      if (tried == 0 || found.partner != kNone || found.piece_hits > best.piece_hits + 4) best = found;
      if (best.partner != kNone) break;
    }
    track.ends[end] = best;
    if (best.partner == kNone) return;
    AtomicMax(track.joins[end], JoinClaim(work, best.partner));
    AtomicMax(work.sector_tracks[best.partner].joins[Opposite(end)], JoinClaim(work, slot));
  }
};

// A block for each sector. A piece counts against the sector that it leads out of.
struct PlacePieces {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  Workspace work;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t sector = thread.block(), room = work.room.pieces, first = sector * work.room.sector_tracks;
    TrackingDemand& demand = *work.demand;
    const uint32_t tracks = Min(demand.sector_tracks[sector], work.room.sector_tracks);
    const auto extension = [&](uint32_t i) -> Extension& { return work.sector_tracks[first + i / 2].ends[i % 2]; };
    const uint32_t wanted = reduce::PlaceInBlock(
        thread, shared, 2 * tracks, 0, [&](uint32_t i) { return Min<uint32_t>(extension(i).piece_hits, 1); },
        [&](uint32_t i, uint32_t offset, uint32_t) {
          if (offset >= room) return;
          const uint32_t slot = sector * room + offset;
          extension(i).piece = slot;
          work.pieces[slot].track = first + i / 2;
          work.pieces[slot].end = static_cast<End>(i % 2);
        });
    if (thread.index() != 0) return;
    demand.pieces[sector] = wanted;
    demand.end[sector] = Min(wanted, room);
  }
};

// Few ends have a piece, so following those again is cheaper than room for one at every end.
struct FillPieces {
  Workspace work;

  LEVEE_HD size_t count() const { return SectorItems(*work.demand, work.room.pieces).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const uint32_t slot = SectorItems(*work.demand, work.room.pieces)[item].slot;
    if (slot == kNone) return;
    Piece& piece = work.pieces[slot];
    const SectorTrack& track = work.sector_tracks[piece.track];
    Extend(work, piece.track, piece.end, FitTowards(work, track, piece.end), track.ends[piece.end].crosses_electrode,
           {piece.hits.data(), piece.hits.size()});
  }
};

}  // namespace levee::tpc
