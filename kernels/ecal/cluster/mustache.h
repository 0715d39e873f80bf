// The Mustache algorithm. The field bends electrons in phi, so the photons that they radiate land along a thin arc, and
// a supercluster collects the clusters there: CMS Collaboration, JINST 16 (2021) P05014, section 4.2. The numbers are
// those of CMS's High Level Trigger in 2025.
#pragma once

#include <array>
#include <cstdint>
#include <numbers>

#include "kernels/ecal/cluster/workspace.h"

namespace levee::ecal {

// A cluster can lead a supercluster above the first transverse energy, and that is kept above the second, in GeV.
inline constexpr float kLeaderTransverseEnergy = 1;
inline constexpr float kSuperclusterTransverseEnergy = 4;

LEVEE_HD float TransverseEnergy(const Cluster& cluster) { return cluster.energy * cluster.position.SinTheta(); }

struct alignas(16) Leader {
  float eta;
  float phi;
  uint32_t cluster;  // This counts within the event.
  uint32_t barrel;
};

// A Follower has what the test of a cluster against a leader needs.
class Follower {
 public:
  Follower() = default;
  LEVEE_HD explicit Follower(const Cluster& cluster)
      : eta_(cluster.eta),
        phi_(cluster.phi),
        barrel_(IsBarrelCell(cluster.seed_cell) ? 1 : 0),
        log_transverse_(Log10(TransverseEnergy(cluster))),
        // No cluster has less than its seed's 0.23 GeV, so the root is real.
        energy_scale_(Sqrt(Log10(cluster.energy) + 1.1F)) {}

  LEVEE_HD Leader AsLeader(uint32_t cluster) const { return {eta_, phi_, cluster, barrel_}; }

  // This quick test fails for most pairs, and holds for all in which the cluster follows the leader.
  LEVEE_HD bool IsNear(const Leader& leader) const {
    constexpr float kFarthestEta = 0.3F;  // No arc reaches further than this in eta.
    const bool in_eta = Abs(eta_ - leader.eta) <= kFarthestEta;
    const bool in_phi = Abs(DeltaPhi(phi_, leader.phi)) < kWidestWindow;
    const bool in_subdetector = leader.barrel == barrel_;
    return in_eta && in_phi && in_subdetector;
  }

  LEVEE_HD bool Follows(const Leader& leader) const {
    if (!IsNear(leader)) return false;
    const float deta = leader.eta < 0 ? leader.eta - eta_ : eta_ - leader.eta;
    const float dphi = Abs(DeltaPhi(phi_, leader.phi));
    return IsInWindow(Abs(leader.eta), dphi) && IsBetweenParabolas(Abs(leader.eta), deta, dphi);
  }

 private:
  static constexpr float kWidestWindow = 0.60F;

  // The window in phi is a logistic function of log10(Et), held between two bounds.
  struct Window {
    float floor;
    float height;
    float middle;
    float width;
    float narrowest;
    float widest;
  };

  LEVEE_HD static Window WindowAt(float abs_eta) {
    if (abs_eta < 1.479F) return {0.0280506F, 0.946048F, -0.101172F, 0.432767F, 0.14F, kWidestWindow};
    if (abs_eta < 1.75F) return {0.0497038F, 0.975707F, -0.18149F, 0.431729F, 0.14F, 0.55F};
    if (abs_eta < 2.0F) return {0.05643F, 1.60429F, -0.642352F, 0.458106F, 0.12F, 0.45F};
    return {0.0928887F, 1.22321F, -0.260256F, 0.345852F, 0.12F, 0.30F};
  }

  LEVEE_HD bool IsInWindow(float abs_eta, float dphi) const {
    const Window window = WindowAt(abs_eta);
    const float exponential = Exp2((log_transverse_ - window.middle) / window.width * std::numbers::log2e_v<float>);
    return dphi < Min(window.widest, Max(window.narrowest, window.floor + window.height / (1 + exponential)));
  }

  // Returns the sine by its Taylor series, for angles from 0 to 3 pi / 2, which is far beyond any crystal's eta.
  LEVEE_HD static float Sine(float angle) {
    const float x = Max(Min(angle, kPi - angle), -kPi / 2);
    const std::array<float, 6> series{1, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880, -1.0F / 39916800};
    return x * Polynomial(series, x * x);
  }

  LEVEE_HD bool IsBetweenParabolas(float abs_eta, float deta, float dphi) const {
    constexpr float kHalfCrystal = 0.0087F;  // This is in eta.
    const float s = abs_eta * Sine(abs_eta);
    const float half_width = ((0.000699995F + 0.00681785F) * s + (-0.00554331F + 0.00239516F) / energy_scale_) / 2;
    // This is max(0, 1 / (1 / c - 4 |half_width|)), which needs no division by a c of 0.
    const auto curvature = [&](float c) { return Max(c / (1 - 4 * Abs(half_width) * c), 0.0F); };
    const float margin = Max(half_width, kHalfCrystal);
    const float upper = curvature((-0.107537F * s + 0.590969F) * s - 0.076494F) * dphi * dphi + margin + kHalfCrystal;
    const float lower = curvature((-0.0268843F * s + 0.147742F) * s - 0.0191235F) * dphi * dphi - margin;
    return lower < deta && deta < upper;
  }

  float eta_ = 0;
  float phi_ = 0;
  uint32_t barrel_ = 0;
  float log_transverse_ = 0;
  float energy_scale_ = 1;
};

// A Supercluster sums its clusters in order of seed.
class Supercluster {
 public:
  // `clusters` are the event's, and `members` lists places among them.
  LEVEE_HD Supercluster(const Cluster* clusters, Span<const uint32_t> members)
      : clusters_(clusters), members_(members) {
    position_ = MeanOf([&](uint32_t i) { return clusters[i].position; });
  }

  LEVEE_HD float energy() const { return static_cast<float>(energy_); }
  LEVEE_HD const Point& position() const { return position_; }
  LEVEE_HD bool is_kept() const { return energy() * position_.SinTheta() > kSuperclusterTransverseEnergy; }

  // Returns the root mean square distances of the hits from their mean, in eta and in phi. A cluster's moments count
  // from its seed, so they are shifted: the mean of (d + shift)^2 is <d^2> + shift (2 <d> + shift).
  LEVEE_HD ClusterConditions::Angles Widths(const Moments* moments, const ClusterConditions& conditions) {
    const Point centre =
        MeanOf([&](uint32_t i) { return conditions.fronts[clusters_[i].seed_cell].centre + moments[i].front; });
    const ClusterConditions::Angles middle{centre.Eta(), centre.Phi()};
    const Point squares = MeanOf([&](uint32_t i) {
      const ClusterConditions::Angles seed = conditions.angles[clusters_[i].seed_cell];
      const float deta = seed.eta - middle.eta;
      const float dphi = DeltaPhi(seed.phi, middle.phi);
      return Point{moments[i].eta2 + deta * (2 * moments[i].eta + deta),
                   moments[i].phi2 + dphi * (2 * moments[i].phi + dphi), 0};
    });
    return {Sqrt(Max(squares.x, 0.0F)), Sqrt(Max(squares.y, 0.0F))};
  }

 private:
  // Returns the mean of value(i), weighted by the clusters' energies.
  template <class Value>
  LEVEE_HD Point MeanOf(Value value) {
    double x = 0, y = 0, z = 0;
    energy_ = 0;
    for (const uint32_t i : members_) {
      const double weight = clusters_[i].energy;
      const Point point = value(i);
      energy_ += weight;
      x += weight * point.x;
      y += weight * point.y;
      z += weight * point.z;
    }
    return {static_cast<float>(x / energy_), static_cast<float>(y / energy_), static_cast<float>(z / energy_)};
  }

  const Cluster* clusters_;
  Span<const uint32_t> members_;
  double energy_ = 0;
  Point position_{};
};

}  // namespace levee::ecal
