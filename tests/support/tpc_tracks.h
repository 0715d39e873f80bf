// The TPC's clusters and tracks from an event's tables, and their quality against a simulated frame's truth.
#pragma once

#include <vector>

#include "client/simulate/tpc/simulator.h"
#include "kernels/tpc/compression/decompress.h"
#include "kernels/tpc/tracking/quality.h"
#include "tests/support/runner.h"

namespace levee::testing {

// The table `clusters`, as its compressed stream should come back.
tpc::DecompressedFrame ClustersOf(const EventResult& result);

// The tables `tracks` and `track_clusters`.
std::vector<tpc::JudgedTrack> TracksOf(const EventResult& result);

// The frame needs its truth.
std::vector<tpc::LabelledCluster> LabelClusters(const tpc::SimulatedFrame& frame, const EventResult& result);
std::vector<tpc::TrueParticle> TruthOf(const std::vector<tpc::Particle>& particles);

// The frame is one of the default detector.
tpc::TrackQuality JudgeSimulated(const tpc::SimulatedFrame& frame, const EventResult& result);

}  // namespace levee::testing
