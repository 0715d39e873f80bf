#include "kernels/tpc/tracking/quality.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <cstdio>
#include <map>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "kernels/tpc/geometry.h"

namespace levee::tpc {
namespace {

double Ratio(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

double Quantile(std::vector<double>& values, double fraction) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  const double place = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], place - std::floor(place));
}

// Returns -1 for a fake track.
int32_t ParticleOf(const JudgedTrack& track, std::span<const LabelledCluster> clusters) {
  std::map<int32_t, size_t> votes;
  for (const uint32_t index : track.clusters) {
    if (index >= clusters.size()) {
      throw InvalidInput(fmt::format("a track has cluster {}, and the truth has only {}", index, clusters.size()));
    }
    for (const int32_t label : {clusters[index].label, clusters[index].label2}) {
      if (label >= 0) ++votes[label];
    }
  }
  const auto most =
      std::max_element(votes.begin(), votes.end(), [](const auto& a, const auto& b) { return a.second < b.second; });
  return most != votes.end() && 10 * most->second >= 9 * track.clusters.size() ? most->first : -1;
}

struct Found {
  std::bitset<kRows> rows;
  uint64_t tracks = 0;
  const JudgedTrack* longest = nullptr;
};

void Count(const Found& found, TrackQuality::Sample& sample) {
  ++sample.particles;
  if (found.tracks == 0) return;
  ++sample.found;
  sample.clones += found.tracks - 1;
}

struct TrueAngles {
  double sin_phi, tan_lambda;
};

// Takes a particle from the origin to the track's x, through the field but no material.
TrueAngles TrueAnglesAt(const TrueParticle& particle, const JudgedTrack& track, double field_tesla,
                        const FieldShape& shape) {
  constexpr int kSteps = 16;
  const double dx = track.x / kSteps, cos_alpha = std::cos(track.alpha), sin_alpha = std::sin(track.alpha);
  const double turn = -0.00299792458 * field_tesla * particle.charge / particle.pt * dx;
  TrueAngles angles{std::sin(particle.phi - track.alpha), std::sinh(particle.eta)};
  double y = 0, z = 0;
  for (int step = 0; step < kSteps; ++step) {
    const double sine = angles.sin_phi + turn / 2, cosine = std::sqrt(std::max(1 - sine * sine, 0.01));
    const double dy = dx * sine / cosine, dz = dx * angles.tan_lambda / cosine;
    const double middle_x = (step + 0.5) * dx, middle_y = y + dy / 2;
    const Position field =
        shape.At({static_cast<float>(middle_x * cos_alpha - middle_y * sin_alpha),
                  static_cast<float>(middle_x * sin_alpha + middle_y * cos_alpha), static_cast<float>(z + dz / 2)});
    const double bx = field.x * cos_alpha + field.y * sin_alpha, by = field.y * cos_alpha - field.x * sin_alpha;
    angles.sin_phi += turn * (field.z - angles.tan_lambda * (bx * cosine + by * sine));
    angles.tan_lambda -= turn / cosine * (by * cosine - bx * sine) * (1 + angles.tan_lambda * angles.tan_lambda);
    y += dy, z += dz;
  }
  return angles;
}

struct Residuals {
  std::vector<double> pt, sin_phi, tan_lambda, q_over_pt;

  void Add(const TrueParticle& particle, const JudgedTrack& track, double field_tesla, const FieldShape& shape) {
    constexpr double kFirstRowsEnd = 88;
    const double error = 1 / (std::abs(track.q_over_pt) * particle.pt) - 1;
    if (field_tesla != 0 && !std::isnan(error)) pt.push_back(error);
    if (track.x > kFirstRowsEnd) return;
    const auto pull = [](std::vector<double>& pulls, double difference, double sigma) {
      if (std::isfinite(difference / sigma)) pulls.push_back(difference / sigma);
    };
    const double truth = particle.charge / particle.pt;
    const TrueAngles angles = TrueAnglesAt(particle, track, field_tesla, shape);
    pull(sin_phi, track.sin_phi - angles.sin_phi, track.sigma_sin_phi);
    pull(tan_lambda, track.tan_lambda - angles.tan_lambda, track.sigma_tan_lambda);
    pull(q_over_pt, track.q_over_pt - truth, track.sigma_q_over_pt);
  }
};

}  // namespace

double MedianOf(std::vector<double>& values) { return Quantile(values, 0.5); }
double WidthOf(std::vector<double>& values) { return (Quantile(values, 0.84) - Quantile(values, 0.16)) / 2; }

double TrackQuality::Sample::efficiency() const { return Ratio(found, particles); }
double TrackQuality::Sample::clone_rate() const { return Ratio(clones, found); }
double TrackQuality::fake_rate() const { return Ratio(fakes, tracks); }

TrackQuality JudgeTracks(std::span<const TrueParticle> particles, std::span<const LabelledCluster> clusters,
                         std::span<const JudgedTrack> tracks, double field_tesla, const FieldShape& shape) {
  std::vector<Found> found(particles.size());
  for (const LabelledCluster& cluster : clusters) {
    if (std::max(cluster.label, cluster.label2) >= std::ssize(particles) || cluster.row < 0 || cluster.row >= kRows) {
      throw InvalidInput("a cluster of the truth has a row or a particle that does not exist");
    }
    if (cluster.label >= 0) found[cluster.label].rows.set(cluster.row);
  }

  TrackQuality quality;
  for (const JudgedTrack& track : tracks) {
    const int32_t particle = track.later_leg ? -1 : ParticleOf(track, clusters);
    quality.particle_of_track.push_back(particle);
    ++(track.later_leg ? quality.later_legs : quality.tracks);
    if (track.later_leg) continue;
    if (particle < 0) {
      ++quality.fakes;
      continue;
    }
    Found& its = found[particle];
    if (its.tracks++ == 0 || track.clusters.size() > its.longest->clusters.size()) its.longest = &track;
  }

  Residuals residuals;
  uint64_t on_longest = 0;
  for (size_t i = 0; i < particles.size(); ++i) {
    const TrueParticle& particle = particles[i];
    const size_t rows = found[i].rows.count();
    if (rows >= 30) Count(found[i], quality.all);
    if (!particle.primary || std::abs(particle.eta) >= 0.9 || particle.pt < 0.2 || rows < 70) continue;
    Count(found[i], quality.reference);
    const JudgedTrack* track = found[i].longest;
    if (track == nullptr) continue;
    on_longest += track->clusters.size();
    if (track->q_over_pt * particle.charge < 0) ++quality.wrong_charge;
    residuals.Add(particle, *track, field_tesla, shape);
    quality.reference_tracks.push_back(track - tracks.data());
  }
  quality.mean_clusters = Ratio(on_longest, quality.reference.found);
  quality.pt_bias = MedianOf(residuals.pt);
  quality.pt_resolution = WidthOf(residuals.pt);
  quality.pull_sin_phi = WidthOf(residuals.sin_phi);
  quality.pull_tan_lambda = WidthOf(residuals.tan_lambda);
  quality.pull_q_over_pt = WidthOf(residuals.q_over_pt);
  return quality;
}

std::string Describe(const TrackQuality& quality) {
  std::string text;
  const auto line = [&](const char* format, auto... values) {
    std::array<char, 160> buffer{};
    std::snprintf(buffer.data(), buffer.size(), format, values...);
    text += buffer.data();
  };
  const auto share = [&](const char* name, uint64_t part, uint64_t whole) {
    line("%-22s %6.2f%%  (%s of %s)\n", name, 100 * Ratio(part, whole), std::to_string(part).c_str(),
         std::to_string(whole).c_str());
  };
  share("efficiency, reference", quality.reference.found, quality.reference.particles);
  share("efficiency, all", quality.all.found, quality.all.particles);
  share("clone rate, reference", quality.reference.clones, quality.reference.found);
  share("clone rate, all", quality.all.clones, quality.all.found);
  share("fake rate", quality.fakes, quality.tracks);
  if (quality.later_legs > 0) share("later legs, left out", quality.later_legs, quality.later_legs + quality.tracks);
  share("wrong charge", quality.wrong_charge, quality.reference.found);
  line("%-22s %6.2f%%  (bias %.2f%%)\n", "pT resolution", 100 * quality.pt_resolution, 100 * quality.pt_bias);
  line("%-22s %6.1f\n", "clusters on a track", quality.mean_clusters);
  line("%-22s %6.2f sin(phi), %.2f tan(lambda), %.2f q/pT\n", "pull widths", quality.pull_sin_phi,
       quality.pull_tan_lambda, quality.pull_q_over_pt);
  return text;
}

}  // namespace levee::tpc
