// How well the tables of a simulated frame describe its particles: docs/pipelines/tpc-physics.md has the results.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "tests/support/tpc_tracks.h"

namespace levee::testing {

// These are the tables that MeasureFigures reads.
inline const std::vector<std::string> kFigureTables{"clusters",   "tracks",           "track_clusters",
                                                    "compressed", "track_covariance", "track_outer",
                                                    "track_dedx", "track_physics"};

// The detector has the default space charge and the default uneven field.
tpc::Detector RealDetector(float field_tesla = tpc::kFieldTesla);

// Widths are half the distance from the 16% to the 84% quantile.
struct TpcFigures {
  // Pulls are those of the longest track of each reference particle, against the particle where it passed that x.
  struct Pulls {
    std::array<double, 5> widths{};  // They are of y, z, sin_phi, tan_lambda and q_over_pt.
    // These are the extremes among the scaled sums and differences of any two.
    double narrowest_pair = 0, widest_pair = 0;
  };

  tpc::TrackQuality every_leg, first_legs;
  double cluster_share = 0;  // This share of the clusters lies on tracks.
  double bits_per_cluster = 0;
  Pulls inner, outer;
  double right_first_legs = 0;  // This share of the later legs names a track of the same particle.
  // These are the widths of the differences from the truth at the beam line, in cm and rad.
  double dca_width = 0, phi_width = 0, eta_width = 0;
  // These are for particles from 0.4 to 0.6 GeV/c. The width is relative, and the separation is in mean widths.
  double pion_dedx = 0, pion_dedx_width = 0, electron_separation = 0;
};

TpcFigures MeasureFigures(const tpc::FrameOptions& options, const std::vector<tpc::Particle>& particles,
                          const std::vector<tpc::LabelledCluster>& labels, const EventResult& result);

std::string Describe(const TpcFigures& figures);

}  // namespace levee::testing
