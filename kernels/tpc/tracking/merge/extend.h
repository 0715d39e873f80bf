// Follows each sector track beyond its ends: over a gap, into the next sector or through the central electrode. The
// free points on the way are an extrapolated piece, and running into the points of another track is the evidence for
// merging the two. So no pairs of tracks have to be sorted or compared.
#pragma once

#include <cstdint>

#include "kernels/tpc/tracking/search/follow.h"

namespace levee::tpc {

LEVEE_HD int DirectionOf(End end) { return end == kOuter ? 1 : -1; }
LEVEE_HD End Opposite(End end) { return end == kOuter ? kInner : kOuter; }

// An Extender follows a sector track beyond one of its ends.
template <class Grid>
struct Extender {
  // Returns the track's state at that end, where z is 0.
  LEVEE_HD MovingTrack FitTowards(const SectorTrack& track, End end) const;
  // Stores as many of the piece's hits as fit into `hits`.
  LEVEE_HD Extension Extend(uint32_t slot, End end, MovingTrack track, bool through_electrode,
                            Span<uint32_t> hits) const;

  Grid grid;
  Span<const uint32_t> candidate_hits, owners;
  Span<const SectorTrack> sector_tracks;
};

template <class Grid>
LEVEE_HD MovingTrack Extender<Grid>::FitTowards(const SectorTrack& track, End end) const {
  constexpr int kMaxFittedRows = 80;  // Rows further from the end add little to what is known there.
  const Span<const uint32_t> hits = candidate_hits.Sub(track.hits_at, track.rows[kOuter] + 1);
  const int direction = DirectionOf(end), to = track.rows[end];
  const auto with_hit = [&](int row) {
    while (hits[row] == kNone) row += direction;
    return row;
  };
  const int from = with_hit(to - direction * Min(track.rows[kOuter] - track.rows[kInner], kMaxFittedRows));
  const Point last = grid.points[hits[to]];
  const std::array<uint32_t, 3> three{hits[Min(from, to)], hits[with_hit((from + to) / 2)], hits[Max(from, to)]};
  MovingTrack moving{{{}, {last.time}}, last.sector};
  if constexpr (Grid::kNeedsCollisionTime) {
    const std::array<uint32_t, 2> ends{hits[track.rows[kInner]], hits[track.rows[kOuter]]};
    const Anchor guess = GuessCollisionTime(grid, three, TimesOf(grid, {ends.data(), ends.size()})).anchor;
    moving.anchor.distance = DistanceAt(grid, guess, last.time);
  }
  moving.state = StateThrough(grid, three, moving.anchor);
  const Material material = grid.MaterialFor(moving.state);
  if (moving.ReachInSector(grid, grid.points[hits[from]], {})) moving.state.Forget(grid.bend());
  for (int row = from; row != to + direction; row += direction) {
    if (hits[row] == kNone) continue;
    const Point point = grid.points[hits[row]];
    if (moving.ReachInSector(grid, point, material)) moving.state.Update(moving.Measure(grid, point));
  }
  return moving;
}

// Returns the first row that lies beyond x in this direction, or -1 or kRows if there is none.
LEVEE_HD int RowBeyond(const PointGrid& grid, float x, int direction) {
  const auto above = static_cast<int>(reduce::SegmentOf(x, kRows + 1, [&](uint32_t n) { return grid.rows[n - 1].x; }));
  return direction > 0 ? above : above - 1;
}

// Tells whether a track that enters `other` at this row, heading for that one's `end`, may be joined to it.
LEVEE_HD bool MayJoin(const SectorTrack& track, End end, const SectorTrack& other, int entry_row) {
  const int direction = DirectionOf(end);
  // A chain that only ever leads outwards cannot close on itself.
  const bool leads_on = end == kOuter ? other.reach2 > track.reach2 : other.reach2 < track.reach2;
  return leads_on && direction * (other.rows[end] - entry_row) > direction * (entry_row - other.rows[Opposite(end)]);
}

template <class Grid>
LEVEE_HD Extension Extender<Grid>::Extend(uint32_t slot, End end, MovingTrack track, bool through_electrode,
                                          Span<uint32_t> hits) const {
  constexpr float kBorderSlope = 0.176326981F;  // This is the tangent of half a sector, or 10 degrees.
  // The values from here on were tuned on simulated frames.
  // A track is joined to another after meeting so many of its points in a row.
  constexpr int kVotesToJoin = 4;
  // A piece ends where its score is highest, and is kept if that is enough.
  constexpr int kHit = 2, kMiss = 1, kMinPieceScore = 6;
  // The search gives up once the score has fallen this far below its best, for each of max_gap_rows. A miss costs half
  // of it, so a gap may be twice as long here as within a sector track.
  constexpr int kScoreDropPerGapRow = 2;
  // The last hits of a track are its least certain, so its covariance grows by this factor.
  constexpr float kEndInflation = 2;
  // The electrode is a row or two beyond the last hit, and the other side's z is measured from there. So z gets this
  // variance, and that of such a path along the track.
  constexpr float kElectrodeVarianceCm2 = 0.05F, kPathToElectrodeCm2 = 16;

  const SectorTrack& own = sector_tracks[slot];
  const int direction = DirectionOf(end);
  int row = own.rows[end] + direction;
  const Material material = grid.MaterialFor(track.state);
  const float bend = track.BendingIn(grid).bend;
  track.state.Widen(kEndInflation);
  if (through_electrode) {
    track.anchor = AnchorOnElectrode(grid, track.anchor.time, -SideOf(track.sector) * track.shift.z);
    track.state.z -= track.shift.z;
    track.sector = (track.sector + kSectorsPerSide) % kSectors;
    track.state.zz += kElectrodeVarianceCm2 + kPathToElectrodeCm2 * Square(track.state.tan_lambda);
  }

  Extension result{.partner = kNone, .piece = kNone, .crosses_electrode = through_electrode};
  uint32_t met = kNone, free_hits = 0, free_before_met = 0;
  int votes = 0, score = 0, best_score = 0, entry_row = 0;
  for (int step = 0; step < kRows && row >= 0 && row < kRows; ++step, row += direction) {
    const int sector = track.sector;
    const RowInfo& info = grid.rows[SectorRow(sector, row)];
    if (!track.ReachRow(grid, info, bend, material)) break;
    const float slope = track.measured_y() / info.x;
    if (Abs(slope) > kBorderSlope) {
      const int side_start = sector / kSectorsPerSide * kSectorsPerSide;
      const int next = side_start + (sector + (slope > 0 ? 1 : kSectorsPerSide - 1)) % kSectorsPerSide;
      if (!track.TurnTo(grid, next)) break;
      row = RowBeyond(grid, track.state.x - track.shift.x, direction) - direction;
      continue;
    }
    const float beyond_pads = Abs(track.measured_y()) - info.half_width;
    if (beyond_pads > kEdgeMarginCm) continue;
    const uint32_t point = TakeBestPoint(grid, track, info).point;
    const uint32_t owner = point != kNone ? owners[point] : slot;
    if (owner == slot) {
      if (beyond_pads < -kEdgeMarginCm) score -= kMiss;
      if (score < best_score - kScoreDropPerGapRow * static_cast<int>(grid.settings.max_gap_rows)) break;
    } else if (owner == kNone) {
      if (free_hits == Piece::kMaxHits) break;
      hits.Store(free_hits++, point);
      if ((score += kHit) <= best_score) continue;
      best_score = score;
      if (score >= kMinPieceScore) result.piece_hits = free_hits;
    } else {
      if (owner != met) met = owner, votes = 0, entry_row = row, free_before_met = free_hits;
      if (++votes < kVotesToJoin || !MayJoin(own, end, sector_tracks[met], entry_row)) continue;
      result.partner = met;
      result.entry_row = entry_row;
      result.piece_hits = free_before_met;
      break;
    }
  }
  return result;
}

// Of the tracks that claim one end, the longest wins, because a claim holds the hits above the 32 bits of the slot.
LEVEE_HD uint64_t JoinClaim(Span<const SectorTrack> sector_tracks, uint32_t slot) {
  return uint64_t{sector_tracks[slot].hits} << 32 | slot;
}

// Each End has a list of the sector tracks that can go on there. Its order depends on the threads, but no result does.
using OpenEnds = std::array<Span<uint32_t>, 2>;

struct ListOpenEnds {
  TrackingCapacities capacity;
  TrackingDemand* demand;
  Span<SectorTrack> sector_tracks;
  OpenEnds open_ends;

  LEVEE_HD size_t count() const { return SectorItems(*demand, capacity.sector_tracks).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const uint32_t slot = SectorItems(*demand, capacity.sector_tracks)[item].slot;
    if (slot == kNone) return;
    SectorTrack& track = sector_tracks[slot];
    track.ends[kInner] = track.ends[kOuter] = {.partner = kNone, .piece = kNone};
    if (track.rows[kInner] != 0) open_ends[kInner].Store(AtomicAdd(demand->open_ends[kInner], 1), slot);
    if (track.rows[kOuter] != kRows - 1) open_ends[kOuter].Store(AtomicAdd(demand->open_ends[kOuter], 1), slot);
  }
};

template <class Grid>
struct ExtendSectorTracks {
  static constexpr int kBlocksPerProcessor = Grid::kBlocksPerProcessor;

  Extender<Grid> extender;
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<SectorTrack> sector_tracks;
  OpenEnds open_ends;

  LEVEE_HD size_t count() const { return size_t{demand->open_ends[kInner]} + demand->open_ends[kOuter]; }
  LEVEE_HD void operator()(uint32_t item) const {
    const End end = item < demand->open_ends[kInner] ? kInner : kOuter;
    const uint32_t slot = open_ends[end][end == kInner ? item : item - demand->open_ends[kInner]];
    const auto sector = static_cast<int>(slot / capacity.sector_tracks);
    SectorTrack& track = sector_tracks[slot];
    const MovingTrack at_end = extender.FitTowards(track, end);
    const bool nears_electrode = SideOf(sector) * static_cast<float>(DirectionOf(end)) * at_end.state.tan_lambda < 0;
    Extension best{};
    // The first try stays on the track's own side, and the second goes through the electrode.
    const int tries = nears_electrode ? 2 : 1;
    LEVEE_NO_UNROLL
    for (int tried = 0; tried < tries; ++tried) {
      const Extension found = extender.Extend(slot, end, at_end, tried == 1, {});
      // Any track may be tried through the electrode, so chance has more tries there, and a piece needs more hits.
      // Their number was tuned on simulated frames.
      constexpr int kExtraHitsThroughElectrode = 4;
      if (tried == 0 || found.partner != kNone || found.piece_hits > best.piece_hits + kExtraHitsThroughElectrode)
        best = found;
      if (best.partner != kNone) break;
    }
    track.ends[end] = best;
    if (best.partner == kNone) return;
    AtomicMax(track.joins[end], JoinClaim(sector_tracks, best.partner));
    AtomicMax(sector_tracks[best.partner].joins[Opposite(end)], JoinClaim(sector_tracks, slot));
  }
};

// A block takes a sector. A piece counts against the sector that it leads out of.
struct PlacePieces {
  static constexpr int kThreads = kPlacingThreads;
  using Shared = reduce::ScanShared<kThreads>;

  TrackingCapacities capacity;
  TrackingDemand* demand;
  Span<SectorTrack> sector_tracks;
  Span<Piece> pieces;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t sector = thread.block(), most = capacity.pieces, first = sector * capacity.sector_tracks;
    const uint32_t tracks = Min(demand->sector_tracks[sector], capacity.sector_tracks);
    // Item i stands for end i % 2 of track i / 2.
    const auto extension = [&](uint32_t i) -> Extension& { return sector_tracks[first + i / 2].ends[i % 2]; };
    const uint32_t wanted = reduce::PlaceInBlock(
        thread, shared, 2 * tracks, 0, [&](uint32_t i) { return Min<uint32_t>(extension(i).piece_hits, 1); },
        [&](uint32_t i, uint32_t offset, uint32_t) {
          if (offset >= most) return;
          const uint32_t slot = sector * most + offset;
          extension(i).piece = slot;
          pieces[slot].track = first + i / 2;
          pieces[slot].end = static_cast<End>(i % 2);
        });
    if (thread.index() != 0) return;
    demand->pieces[sector] = wanted;
    demand->end[sector] = Min(wanted, most);
  }
};

// Few ends have a piece, so following those again is cheaper than a slot for one at every end.
template <class Grid>
struct FillPieces {
  static constexpr int kBlocksPerProcessor = Grid::kBlocksPerProcessor;

  Extender<Grid> extender;
  TrackingCapacities capacity;
  const TrackingDemand* demand;
  Span<Piece> pieces;

  LEVEE_HD size_t count() const { return SectorItems(*demand, capacity.pieces).count(); }
  LEVEE_HD void operator()(uint32_t item) const {
    const uint32_t slot = SectorItems(*demand, capacity.pieces)[item].slot;
    if (slot == kNone) return;
    Piece& piece = pieces[slot];
    const SectorTrack& track = extender.sector_tracks[piece.track];
    extender.Extend(piece.track, piece.end, extender.FitTowards(track, piece.end),
                    track.ends[piece.end].crosses_electrode, {piece.hits.data(), piece.hits.size()});
  }
};

}  // namespace levee::tpc
