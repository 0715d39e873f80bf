// The tracker turns the clusters of one time frame into tracks.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "kernels/device/device.h"
#include "kernels/tpc/frame.h"
#include "kernels/tpc/tracking/model/point_grid.h"

namespace levee::tpc {

// Hands out device memory that is aligned for any type.
using TakeMemory = std::function<Span<std::byte>(size_t bytes)>;

// The buffers stand in the order of their error kinds.
enum TrackingBuffer : uint8_t {
  kRowSeeds,
  kSectorSeeds,
  kCandidates,
  kCandidateHits,
  kSectorTracks,
  kPieces,
  kMergedTracks,
  kMergedHits,
  kTrackingBuffers
};

// These columns of floats follow a table's first, `track`. A column that nobody wants is empty.
template <size_t kCount>
struct RealColumns {
  LEVEE_HD void Store(size_t row, uint32_t number, const std::array<float, kCount>& values) const {
    track.Store(row, number);
    LEVEE_UNROLL
    for (size_t i = 0; i < kCount; ++i) reals[i].Store(row, values[i]);
  }
  LEVEE_HD bool wanted() const {
    bool any = !track.empty();
    for (const Span<float>& column : reals) any |= !column.empty();
    return any;
  }

  Span<uint32_t> track;
  std::array<Span<float>, kCount> reals;
};

inline constexpr size_t kPlaceValues = 7;   // They are alpha, x and the five parameters.
inline constexpr size_t kCovariances = 15;  // They are the lower triangle of the matrix, row by row.

// A frame's rows go into these columns, whose floats stand in the order of the schema.
struct TrackColumns {
  struct Tracks : RealColumns<kPlaceValues + 7> {
    Span<uint32_t> n_clusters;
  };
  struct EnergyLoss : RealColumns<1> {
    Span<uint32_t> n_samples;
  };
  struct Physics : RealColumns<4> {
    Span<int8_t> charge;
    Span<uint8_t> later_leg;
    Span<uint32_t> first_leg;
  };
  using Covariance = RealColumns<kCovariances + 1>;
  using Outer = RealColumns<kPlaceValues + kCovariances>;
  using Residuals = RealColumns<5>;

  // These tables have a row for each track.
  Tracks tracks;
  Covariance covariance;
  Outer outer;
  EnergyLoss dedx;
  Physics physics;
  // These have a row for each hit.
  Span<uint32_t> hit_track, hit_cluster;
  Residuals residuals;
  // Each has two entries: the frame's first row, which is read, and the row after its last, which is written.
  Span<uint32_t> track_offsets, hit_offsets;
};

// The tables and the compression read a frame's tracks through this view.
struct FrameTracks {
  Span<const Track> tracks;
  Span<const uint32_t> hits;
  const uint32_t* wanted = nullptr;

  LEVEE_HD uint32_t count() const { return Min(*wanted, static_cast<uint32_t>(tracks.size())); }
  // Returns the hits from the inside out, with kNone for those that the fit dropped. A dropped track has no hits.
  LEVEE_HD Span<const uint32_t> HitsOf(uint32_t track) const {
    return hits.Sub(tracks[track].hits_at, tracks[track].hit_slots);
  }
  // Calls body(track) in every thread of one warp, for each track.
  template <class Thread, class Body>
  LEVEE_HD void ForEachByWarp(const Thread& thread, Body body) const {
    constexpr uint32_t kWarps = Thread::kThreads / Thread::kWarp;
    for (uint32_t track = thread.block() * kWarps + thread.warp(); track < count(); track += thread.blocks() * kWarps)
      body(track);
  }
};

// Takes the tracker's memory. Its sizes depend on `capacity` alone.
Workspace MakeWorkspace(const TrackingCapacities& capacity, const TakeMemory& take);

// Queues the kernels. The frame has at most work.capacity.clusters. report.demand starts with the TrackingBuffers.
FrameTracks FindTracks(Stream& stream, const Workspace& work, const FrameClusters& frame,
                       const TrackingSettings& settings, const Imperfections& imperfections,
                       const TrackColumns& columns, const FrameLog& report);

}  // namespace levee::tpc
