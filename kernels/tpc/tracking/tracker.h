// The tracker turns the clusters of one time frame into tracks.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "kernels/device/device.h"
#include "kernels/tpc/frame.h"
#include "kernels/tpc/tracking/workspace.h"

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

// A frame's rows go into these columns. A column that nobody wants is empty.
struct TrackColumns {
  enum Real : uint8_t {
    kAlpha,
    kX,
    kY,
    kZ,
    kSinPhi,
    kTanLambda,
    kQOverPt,
    kT0,
    kChi2,
    kSigmaY,
    kSigmaZ,
    kSigmaSinPhi,
    kSigmaTanLambda,
    kSigmaQOverPt,
    kReals
  };

  Span<uint32_t> track, n_clusters;
  std::array<Span<float>, kReals> reals;
  Span<uint32_t> hit_track, hit_cluster;
  // Each has two entries: the frame's first row, which is read, and the row after its last, which is written.
  Span<uint32_t> track_offsets, hit_offsets;
};

// Compression reads a frame's tracks through this view.
struct FrameTracks {
  Span<const Track> tracks;
  Span<const uint32_t> hits;
  const uint32_t* wanted = nullptr;

  LEVEE_HD uint32_t count() const { return Min(*wanted, static_cast<uint32_t>(tracks.size())); }
  // Returns the hits from the inside out, with kNone for those that the fit dropped. A dropped track has no hits.
  LEVEE_HD Span<const uint32_t> HitsOf(uint32_t track) const {
    return hits.Sub(tracks[track].hits_at, tracks[track].hit_slots);
  }
};

// Takes the tracker's memory. Its sizes depend on `capacity` alone.
Workspace MakeWorkspace(const TrackingCapacities& capacity, const TakeMemory& take);

// Queues the kernels. The frame has at most work.capacity.clusters. report.demand starts with the TrackingBuffers.
FrameTracks FindTracks(Stream& stream, const Workspace& work, const FrameClusters& frame,
                       const TrackingSettings& settings, const TrackColumns& columns, const FrameLog& report);

}  // namespace levee::tpc
