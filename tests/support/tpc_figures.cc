#include "tests/support/tpc_figures.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace levee::testing {
namespace {

constexpr int kParameters = 5;
using Parameters = std::array<double, kParameters>;

// Returns the particle's parameters where it first passes this x of a turned frame on its way out.
std::optional<Parameters> TrueStateAt(tpc::Trajectory path, int charge, double alpha, double x) {
  const double cos = std::cos(alpha), sin = std::sin(alpha);
  Parameters before{};
  for (double last_x = INFINITY; path.Step();) {
    const tpc::Vector3 &at = path.position(), &heading = path.direction();
    const double transverse = std::hypot(heading.x, heading.y), its_x = at.x * cos + at.y * sin;
    Parameters state{at.y * cos - at.x * sin, at.z, (heading.y * cos - heading.x * sin) / transverse,
                     heading.z / transverse, charge / (path.momentum() * transverse)};
    if (last_x < x && its_x >= x) {
      for (int i = 0; i < kParameters; ++i) state[i] = std::lerp(before[i], state[i], (x - last_x) / (its_x - last_x));
      return state;
    }
    before = state;
    last_x = its_x;
  }
  return std::nullopt;
}

// Collects the pulls at one end of the tracks.
class PullSample {
 public:
  PullSample(const EventResult& result, const std::string& states, const std::string& covariances) {
    for (const char* name : {".y", ".z", ".sin_phi", ".tan_lambda", ".q_over_pt", ".alpha", ".x"})
      states_.push_back(result.Column<float>(states + name));
    constexpr std::string_view kLetters = "yzstq";
    for (int i = 0; i < kParameters; ++i) {
      for (int j = 0; j <= i; ++j)
        covariances_[i][j] = result.Column<float>(fmt::format("{}.{}{}", covariances, kLetters[i], kLetters[j]));
    }
  }

  // `z_offset` is what the error of t0 adds to z.
  void Add(size_t track, const tpc::Trajectory& path, int charge, double z_offset) {
    std::optional<Parameters> truth =
        TrueStateAt(path, charge, states_[kParameters][track], states_[kParameters + 1][track]);
    if (!truth) return;
    (*truth)[1] += z_offset;
    Parameters pulls{}, sigmas{};
    for (int i = 0; i < kParameters; ++i) {
      sigmas[i] = std::sqrt(covariances_[i][i][track]);
      if (sigmas[i] == 0) continue;
      pulls[i] = (states_[i][track] - (*truth)[i]) / sigmas[i];
      pulls_[i][i].push_back(pulls[i]);
      for (int j = 0; j < i; ++j) {
        const double correlation = covariances_[i][j][track] / (sigmas[i] * sigmas[j]);
        pulls_[i][j].push_back((pulls[i] + pulls[j]) / std::sqrt(2 + 2 * correlation));
        pulls_[j][i].push_back((pulls[i] - pulls[j]) / std::sqrt(2 - 2 * correlation));
      }
    }
  }

  TpcFigures::Pulls Widths() {
    TpcFigures::Pulls widths{.narrowest_pair = INFINITY};
    for (int i = 0; i < kParameters; ++i) {
      widths.widths[i] = tpc::WidthOf(pulls_[i][i]);
      for (int j = 0; j < kParameters; ++j) {
        if (j == i || pulls_[i][j].empty()) continue;
        widths.narrowest_pair = std::min(widths.narrowest_pair, tpc::WidthOf(pulls_[i][j]));
        widths.widest_pair = std::max(widths.widest_pair, tpc::WidthOf(pulls_[i][j]));
      }
    }
    return widths;
  }

 private:
  template <class T>
  using Matrix = std::array<std::array<std::vector<T>, kParameters>, kParameters>;

  std::vector<std::vector<float>> states_;  // The five parameters come first, and then alpha and x.
  Matrix<float> covariances_;
  Matrix<double> pulls_;  // Sums lie below the diagonal, and differences above it.
};

double ShareOnTracks(const EventResult& result, size_t clusters) {
  std::vector<bool> on_track(clusters);
  for (const uint32_t cluster : result.Column<uint32_t>("track_clusters.cluster")) on_track.at(cluster) = true;
  return static_cast<double>(std::count(on_track.begin(), on_track.end(), true)) / static_cast<double>(clusters);
}

double ShareOfRightLegs(const EventResult& result, const std::vector<int32_t>& particle_of_track) {
  const auto first_legs = result.Column<uint32_t>("track_physics.first_leg");
  double right = 0, all = 0;
  for (size_t track = 0; track < first_legs.size(); ++track) {
    if (first_legs[track] == track || particle_of_track[track] < 0) continue;
    ++all;
    right += particle_of_track[track] == particle_of_track.at(first_legs[track]) ? 1 : 0;
  }
  return all > 0 ? right / all : 1;
}

}  // namespace

tpc::Detector RealDetector(float field_tesla) {
  return {{.field_tesla = field_tesla},
          tpc::Detector::kUsualFieldLength,
          tpc::SpaceCharge{.omega_tau = tpc::SpaceCharge::kOmegaTauPerTesla * field_tesla}};
}

TpcFigures MeasureFigures(const tpc::FrameOptions& options, const std::vector<tpc::Particle>& particles,
                          const std::vector<tpc::LabelledCluster>& labels, const EventResult& result) {
  const tpc::Constants& constants = options.detector.constants;
  std::vector<tpc::JudgedTrack> tracks = TracksOf(result);
  const auto judge = [&] {
    return tpc::JudgeTracks(TruthOf(particles), labels, tracks, constants.field_tesla, options.detector.field_shape());
  };
  TpcFigures figures{.every_leg = judge(), .cluster_share = ShareOnTracks(result, labels.size())};
  const auto later = result.Column<uint8_t>("track_physics.later_leg");
  for (size_t i = 0; i < tracks.size(); ++i) tracks[i].later_leg = later.at(i) != 0;
  figures.first_legs = judge();
  figures.right_first_legs = ShareOfRightLegs(result, figures.every_leg.particle_of_track);
  figures.bits_per_cluster =
      8 * static_cast<double>(result.columns.at("compressed.bytes").size()) / static_cast<double>(labels.size());

  const auto sectors = result.Column<uint8_t>("clusters.sector");
  const auto t0 = result.Column<float>("tracks.t0"), dedx = result.Column<float>("track_dedx.dedx");
  const auto dca = result.Column<float>("track_physics.dca"), phi = result.Column<float>("track_physics.phi");
  const auto eta = result.Column<float>("track_physics.eta");
  PullSample inner(result, "tracks", "track_covariance"), outer(result, "track_outer", "track_outer");
  std::vector<double> dcas, phis, etas, pions, electrons;
  for (const size_t track : figures.first_legs.reference_tracks) {
    const int32_t number = figures.first_legs.particle_of_track[track];
    const tpc::Particle& particle = particles.at(number);
    const tpc::Trajectory path = tpc::TrajectoryOf(options, particles, number);
    const double moved = (t0[track] - particle.t0) * constants.drift_per_bin;
    inner.Add(track, path, particle.charge, tpc::SideOf(sectors[tracks[track].clusters.back()]) * moved);
    outer.Add(track, path, particle.charge, tpc::SideOf(sectors[tracks[track].clusters.front()]) * moved);
    dcas.push_back(dca[track]);
    phis.push_back(std::remainder(phi[track] - particle.phi, 2 * std::numbers::pi));
    etas.push_back(eta[track] - particle.eta);
    if (std::abs(particle.pt * std::cosh(particle.eta) - 0.5) > 0.1) continue;
    if (std::abs(particle.pdg) == 211) pions.push_back(dedx[track]);
    if (std::abs(particle.pdg) == 11) electrons.push_back(dedx[track]);
  }
  figures.inner = inner.Widths();
  figures.outer = outer.Widths();
  figures.dca_width = tpc::WidthOf(dcas);
  figures.phi_width = tpc::WidthOf(phis);
  figures.eta_width = tpc::WidthOf(etas);
  figures.pion_dedx = tpc::MedianOf(pions);
  figures.pion_dedx_width = tpc::WidthOf(pions) / figures.pion_dedx;
  if (!electrons.empty()) {
    figures.electron_separation =
        2 * (tpc::MedianOf(electrons) - figures.pion_dedx) / (tpc::WidthOf(electrons) + tpc::WidthOf(pions));
  }
  return figures;
}

std::string Describe(const TpcFigures& figures) {
  const auto pulls = [](const char* end, const TpcFigures::Pulls& of) {
    return fmt::format("pulls at the {} end {:.2f}; pairs {:.2f} to {:.2f}\n", end, fmt::join(of.widths, " "),
                       of.narrowest_pair, of.widest_pair);
  };
  return tpc::Describe(figures.first_legs) +
         fmt::format(
             "with later legs: efficiency {:.2f}% and {:.2f}%, clones of all {:.2f}%; {:.1f}% name the right leg\n",
             100 * figures.every_leg.reference.efficiency(), 100 * figures.every_leg.all.efficiency(),
             100 * figures.every_leg.all.clone_rate(), 100 * figures.right_first_legs) +
         fmt::format("{:.2f}% of the clusters on tracks, {:.2f} bits each\n", 100 * figures.cluster_share,
                     figures.bits_per_cluster) +
         pulls("inner", figures.inner) + pulls("outer", figures.outer) +
         fmt::format("at the beam line: dca {:.3f} cm, phi {:.4f}, eta {:.4f}\n", figures.dca_width, figures.phi_width,
                     figures.eta_width) +
         fmt::format("dE/dx of pions {:.3f}, {:.2f}% wide; electrons {:.1f} widths away\n", figures.pion_dedx,
                     100 * figures.pion_dedx_width, figures.electron_separation);
}

}  // namespace levee::testing
