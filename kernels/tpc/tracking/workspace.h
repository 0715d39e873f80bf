// The tracker's device memory, and the records that pass from stage to stage.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/guard/span.h"
#include "kernels/reduce/scan.h"
#include "kernels/tpc/clusters.h"
#include "kernels/tpc/tracking/model/track_state.h"
#include "kernels/tpc/tracking/settings.h"

namespace levee::tpc {

inline constexpr uint32_t kNone = UINT32_MAX;

// A Point is a cluster as the tracker uses it, in one load. Such a load reads the padding too, so that is written.
struct alignas(16) Point {
  static constexpr float kVarianceUnit = 1.0F / 32768;

  int32_t time;  // The unit is 1/64 of a time bin.
  float y;
  uint16_t var_y, var_z;  // These variances lack the part that depends on the track's angle.
  uint8_t sector, row;
  bool crowded = false;  // A crowded point gets no links, as search/crowding.h explains.
  uint8_t padding = 0;
};

struct alignas(16) RowInfo {
  // These give the range of the row's points. The row has as many cells of equal length in time as it has points.
  uint32_t first, count;
  int32_t first_time;
  uint32_t cell_time;
  float x, half_width, height;
  float map_place;  // This is MapRow::place, or 0 without a map.
};

// A track's z counts from its anchor: a point has z = side * (anchor.time - time) * drift, and then its correction.
struct Anchor {
  int32_t time;  // This is a packed time.
  // The track's points of that time lie this far from the central electrode, in cm. The distance stands for the time of
  // the collision. Only a RealGrid needs it before the fit has ended.
  float distance = 0;
};

struct AnchoredState {
  TrackState state;
  Anchor anchor;
};

struct Seed {
  AnchoredState outer;  // This is the state at the outermost point that the seed was followed to.
  // The point is at first the start of the chain, and then that outermost point. It is kNone if the seed has failed.
  uint32_t point;
  uint32_t weight;
  uint32_t hits_at;  // The hits of the seed's candidate start here, or it is kNone if they did not fit.
};

// A candidate's hits are a slot for each row from 0 to `last_row`. From `first_row` on, each holds a point or kNone.
struct Candidate {
  uint32_t seed;
  uint32_t hits_at;
  uint32_t weight;
  uint8_t first_row, last_row;
  bool selected;
  uint8_t padding = 0;
};

enum End : uint8_t { kInner = 0, kOuter = 1 };

// An Extension says what lies beyond one end of a sector track.
struct Extension {
  uint32_t partner;  // The track runs into this sector track, or it is kNone.
  uint32_t piece;    // This piece holds the free points on the way, or it is kNone.
  uint8_t entry_row;
  uint8_t piece_hits;
  bool crosses_electrode;
};

struct SectorTrack {
  std::array<uint64_t, 2> joins;  // Each end has its best JoinClaim, or 0.
  std::array<Extension, 2> ends;
  uint32_t candidate;
  uint32_t hits_at;
  uint32_t merged_hits;  // The chain that starts here has so many hits. It is 0 if none starts here.
  uint32_t merged_at;
  float reach2;                 // This is the squared radius of the outermost point.
  std::array<uint8_t, 2> rows;  // They are the rows of its two ends, which have hits.
  uint8_t hits;
};

// A Piece holds the free points beyond an end, in the order in which they were met.
struct Piece {
  static constexpr uint32_t kMaxHits = 62;

  uint32_t track;
  End end;
  std::array<uint32_t, kMaxHits> hits;
};

enum class FitOutcome : uint8_t { kGood, kOverflow, kTooShort, kNotFinite };

struct Track {
  TrackState state;    // The state is that at the innermost hit.
  StateChange change;  // With a map, the state changes so when t0 moves by its error.
  Anchor anchor;       // The anchor is that of a CollisionTime.
  float t0, chi2;
  float distance_sigma;         // This is the error of t0, as the length in cm that electrons drift meanwhile.
  uint32_t head;                // This is the track's innermost sector track.
  uint32_t hits_at, hit_slots;  // Hits go from the inside out. The fit puts kNone for one that it drops.
  uint32_t hits;                // The fit has kept so many hits.
  uint32_t row_out, hits_out;   // These are the track's places in the two tables.
  uint8_t sector, row;
  FitOutcome outcome;
};

// The search goes over the free points so many times.
inline constexpr int kSearchPasses = 3;
// The seeds of one pass share no point, and each has at least so many.
inline constexpr uint32_t kMinSeedPoints = 3;

// With a map or an uneven field, a track is fitted up to so many times, each time with a better t0.
inline constexpr int kFitRounds = 3;

// This is all that search/recount.h stores of a seed.
struct RecountedSeed {
  uint32_t start;   // The seed's chain starts at this point.
  uint32_t end;     // The seed was followed out to this point. It is kNone once the seed has failed or lost.
  uint32_t weight;  // The weight is first that of the seed, and then that of its candidate.
};

// These are the counters of search/recount.h.
struct Recount {
  uint64_t points;  // The recount visits so many points: all of the frame's after an overflow, and otherwise none.
  std::array<uint32_t, kSearchPasses> seeds;
  std::array<std::array<uint32_t, kSectorRows>, kSearchPasses> row_seeds;
};

// These are the counters of search/crowding.h.
struct Crowding {
  uint64_t neighbours;
  std::array<uint32_t, kSectors> crowded_points;
};

// This counts the items that each buffer was asked to hold. It starts at zero.
struct TrackingDemand {
  using BySector = std::array<uint32_t, kSectors>;

  // Seeds are the most of any pass; the other buffers fill up from pass to pass.
  std::array<uint32_t, kSectorRows> row_seeds;
  BySector sector_seeds, candidates, candidate_hits, sector_tracks, pieces;
  uint32_t tracks, track_hits;

  // The next kernels work on these slots of each sector.
  BySector begin, end;
  uint32_t taken;                           // EachLongItem has handed out so many of those slots.
  std::array<uint32_t, kSectorRows> marks;  // Each row has so many seeds in the current pass.

  std::array<uint32_t, 2> open_ends;        // So many sector tracks are listed for each End.
  std::array<uint32_t, kFitRounds> refits;  // So many tracks are listed for each round of the fit but the first.
  uint32_t failed_fits;                     // So many fits were not finite, in any round.
  // A kernel that places tracks and their hits runs twice with a block for each part, and first leaves its sums here.
  BySector part_tracks, part_hits;
  uint32_t crowded_legs;  // This counter is that of physics/curlers.h.

  Recount recount;
  Crowding crowding;
};

// A FittedHit replaces the prediction for a hit that the fit has kept, if a table needs it.
struct alignas(16) FittedHit {
  float sin_phi, tan_lambda;
  float residual_y, residual_z;  // These lead from where the other hits put the track to the corrected point.
};

// A Leg is a track that curls tightly enough to be one of several legs of a particle.
struct Leg {
  // A Sample is the mean of a few neighbouring hits, as measured. Its z is the distance from the central electrode,
  // plus an offset that is the same for all tracks of one collision.
  struct Sample {
    Position at;     // The frame is the global one.
    uint32_t point;  // This is the middle one of those hits.
  };

  std::array<Sample, 3> samples;  // They lie at the inner end, in the middle and at the outer end.
  uint32_t bucket;                // It is kNone if the track is no leg.
  uint32_t place_in_bucket;
  uint32_t earlier;  // The leg continues this track, or it is kNone.
};

// A LegKey has what a first look at a leg needs. The first two numbers, which rule out most, come in one load.
struct alignas(8) LegKey {
  float z, slope;
  float centre_x, centre_y, radius;
  uint32_t track;
};

// Legs are sorted into buckets by side and time. A bucket is 128 time bins long.
inline constexpr int kLegBucketShift = 13;
inline constexpr uint32_t kLegBucketsPerSide = 1U << (Cluster::kTimeBits - kLegBucketShift);

// Only the host holds this. It gives each kernel the views that the kernel reads and writes.
// Sector s has the slots [s * capacity, (s + 1) * capacity) of each buffer that is sized by sector.
struct Workspace {
  TrackingCapacities capacity;
  TrackingDemand* demand = nullptr;
  Span<RowInfo> rows;

  // Each of these arrays has an entry for each cluster.
  Span<Point> points;
  Span<uint32_t> cells;  // A cell names the first point that is not before it.
  Span<uint32_t> up, down;
  Span<uint64_t> claims;
  Span<uint32_t> owners;  // A point's owner is a sector track, or kNone.

  Span<Seed> seeds;
  Span<Candidate> candidates;
  Span<uint32_t> candidate_hits;
  Span<SectorTrack> sector_tracks;
  Span<Piece> pieces;
  Span<Track> tracks;
  Span<uint32_t> track_hits;
  Span<Estimate> predictions;           // Each track hit has one prediction.
  Span<RecountedSeed> recounted_seeds;  // They reuse the memory of the predictions once the fit is done.

  // These are empty unless capacity.legs asks for them.
  Span<Leg> legs;
  Span<LegKey> leg_keys;
  Span<uint32_t> leg_offsets;  // Each bucket has here first the count of its legs, then the place of their keys.
};

// Numbers the items of all sectors, one sector after another, and leaves out the empty end of the buffers. The items
// that a GPU works on at one time then share their points, which so stay in its cache.
class SectorItems {
 public:
  struct Item {
    int sector;
    uint32_t slot;  // The slot is kNone if the sector has fewer items.
  };

  LEVEE_HD SectorItems(const TrackingDemand& demand, uint32_t capacity) : demand_(demand), capacity_(capacity) {
    LEVEE_NO_UNROLL  // Unrolled, this loop would set the registers of every kernel that calls it.
    for (int sector = 0; sector < kSectors; ++sector) most_ = Max(most_, demand.end[sector] - demand.begin[sector]);
  }

  static size_t Most(uint32_t capacity) { return size_t{kSectors} * capacity; }

  LEVEE_HD size_t count() const { return size_t{kSectors} * most_; }

  LEVEE_HD Item operator[](uint32_t item) const {
    const uint32_t sector = item / most_, index = demand_.begin[sector] + item % most_;
    return {static_cast<int>(sector), index < demand_.end[sector] ? sector * capacity_ + index : kNone};
  }

 private:
  const TrackingDemand& demand_;
  uint32_t capacity_;
  uint32_t most_ = 0;  // The fullest sector has so many items.
};

// Returns the sum over the parts before this one.
LEVEE_HD uint32_t SumBefore(const TrackingDemand::BySector& sums, uint32_t part) {
  uint32_t sum = 0;
  for (uint32_t earlier = 0; earlier < part; ++earlier) sum += sums[earlier];
  return sum;
}

// The kernels that hand out slots have this many threads in a block.
inline constexpr int kPlacingThreads = 256;
// Those that run as only a few blocks have this many.
inline constexpr int kLonePlacingThreads = 1024;

}  // namespace levee::tpc
