// Simulated TPC time frames: raw pages, and the truth behind them. docs/use/tpc-simulator.md gives the model.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "client/simulate/tpc/encoder.h"
#include "client/simulate/tpc/particles.h"
#include "client/simulate/tpc/response.h"
#include "kernels/tpc/clusters.h"

namespace levee::tpc {

struct FrameOptions {
  uint64_t seed = 1;
  uint32_t orbits = 2;  // 1 to kMaxOrbits.
  CollisionModel model;
  double electron_share = 0;
  IonisationCurve ionisation = IonisationCurve::kSimple;
  Detector detector;  // The particles do not depend on it.
  Encoding encoding;
  bool truth = true;     // Keep each sector's digits and true charges: about 24 bytes a digit.
  uint32_t threads = 0;  // It is 0 for one a core. The frame does not depend on it.
};

// Collisions at uniform times, up to one drift before the end of the frame.
FrameOptions PpFrame(uint32_t orbits, uint32_t collisions);
FrameOptions PbPbFrame(uint32_t orbits, uint32_t collisions);
// The frame of the benchmarks: 32 orbits with 138 Pb-Pb collisions.
FrameOptions BaselineFrame();

struct SimulatedFrame {
  std::vector<std::byte> pages;
  uint64_t digits = 0;
  std::vector<Particle> particles;
  std::array<SectorSignal, kSectors> sectors;  // It is empty without FrameOptions::truth.
};

// Throws InvalidInput.
SimulatedFrame SimulateFrame(const FrameOptions& options);

// Returns the path that this particle took in the frame of these options, which have to outlive it.
Trajectory TrajectoryOf(const FrameOptions& options, const std::vector<Particle>& particles, size_t number);

// The particle with the most charge in the 3 x 3 cells around a cluster, and the next if it has a tenth of the total.
struct Labels {
  int32_t label = -1;
  int32_t label2 = -1;
};
Labels LabelsOf(const SectorSignal& sector, int row, const Cluster& cluster);

}  // namespace levee::tpc
