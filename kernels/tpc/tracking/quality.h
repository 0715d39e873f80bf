// Judges tracks against the truth of a simulated frame. docs/pipelines/tpc-tracking.md defines the figures.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/tpc/conditions/field.h"

namespace levee::tpc {

// A particle is described at its production, in the global frame.
struct TrueParticle {
  bool primary = false;
  int charge = 0;
  double pt = 0, eta = 0, phi = 0;
};

// The labels are indices of particles, or -1.
struct LabelledCluster {
  int row = 0;
  int32_t label = -1, label2 = -1;
};

struct JudgedTrack {
  double alpha = 0, x = 0;
  double sin_phi = 0, tan_lambda = 0, q_over_pt = 0;
  double sigma_sin_phi = 0, sigma_tan_lambda = 0, sigma_q_over_pt = 0;
  std::vector<uint32_t> clusters;
  bool later_leg = false;  // Such a track counts in no figure.
};

// A JudgedTrack holds these columns of the table `tracks`.
inline constexpr std::array<std::pair<std::string_view, double JudgedTrack::*>, 8> kJudgedColumns{{
    {"alpha", &JudgedTrack::alpha},
    {"x", &JudgedTrack::x},
    {"sin_phi", &JudgedTrack::sin_phi},
    {"tan_lambda", &JudgedTrack::tan_lambda},
    {"q_over_pt", &JudgedTrack::q_over_pt},
    {"sigma_sin_phi", &JudgedTrack::sigma_sin_phi},
    {"sigma_tan_lambda", &JudgedTrack::sigma_tan_lambda},
    {"sigma_q_over_pt", &JudgedTrack::sigma_q_over_pt},
}};

struct TrackQuality {
  struct Sample {
    uint64_t particles = 0, found = 0, clones = 0;

    double efficiency() const;
    double clone_rate() const;
  };

  Sample reference, all;
  uint64_t tracks = 0, fakes = 0, later_legs = 0;
  // The other figures are of the longest track of each reference particle.
  uint64_t wrong_charge = 0;
  double mean_clusters = 0;
  double pt_bias = 0, pt_resolution = 0;
  // Pulls are widths of (fit - truth) / sigma, for tracks that start in the first rows, before the gas has acted.
  double pull_sin_phi = 0, pull_tan_lambda = 0, pull_q_over_pt = 0;

  std::vector<int32_t> particle_of_track;  // It is -1 for a fake track and for a later leg.
  std::vector<size_t> reference_tracks;    // These are the longest tracks of the reference particles.

  double fake_rate() const;
};

// Throws InvalidInput if a label, row or cluster index is out of range.
TrackQuality JudgeTracks(std::span<const TrueParticle> particles, std::span<const LabelledCluster> clusters,
                         std::span<const JudgedTrack> tracks, double field_tesla, const FieldShape& shape = {});

// These sort the values, and return 0 if there are none. A width is half the distance from the 16% to the 84% quantile.
double MedianOf(std::vector<double>& values);
double WidthOf(std::vector<double>& values);

// Returns a few lines for people to read.
std::string Describe(const TrackQuality& quality);

}  // namespace levee::tpc
