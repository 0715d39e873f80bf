#include "client/simulate/phase_space.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "common/invalid_input.h"

namespace levee::matrix_element {
namespace {

using Momentum = std::array<double, 4>;

double Length(const Momentum& p) { return std::hypot(p[1], p[2], p[3]); }

Momentum Isotropic(Random& random) {
  const double cos_theta = 2 * random.Uniform() - 1, sin_theta = std::sqrt(1 - cos_theta * cos_theta);
  const double phi = 2 * std::numbers::pi * random.Uniform();
  const double energy = random.Exponential(1) + random.Exponential(1);
  return {energy, energy * sin_theta * std::cos(phi), energy * sin_theta * std::sin(phi), energy * cos_theta};
}

void BoostToRest(std::vector<Momentum>& momenta) {
  Momentum total{};
  for (const Momentum& p : momenta) std::ranges::transform(total, p, total.begin(), std::plus());
  const double mass = std::sqrt((total[0] - Length(total)) * (total[0] + Length(total)));
  for (Momentum& p : momenta) {
    const double energy = (total[0] * p[0] - total[1] * p[1] - total[2] * p[2] - total[3] * p[3]) / mass;
    for (int i = 1; i < 4; ++i) p.at(i) -= total.at(i) * (p[0] + energy) / (total[0] + mass);
    p[0] = energy;
  }
}

// Scales the three-momenta by one factor, so that the energies add up. Newton's method closes in from above.
void PutOnShell(std::vector<Momentum>& momenta, std::span<const double> masses, double energy) {
  std::vector<double> lengths(momenta.size());
  std::ranges::transform(momenta, lengths.begin(), Length);
  double scale = energy / std::accumulate(lengths.begin(), lengths.end(), 0.0);
  for (int pass = 0; pass < 100; ++pass) {
    double excess = -energy, slope = 0;
    for (size_t i = 0; i < momenta.size(); ++i) {
      momenta[i][0] = std::hypot(scale * lengths[i], masses[i]);
      excess += momenta[i][0];
      slope += scale * lengths[i] * lengths[i] / momenta[i][0];
    }
    if (excess <= 1e-15 * energy) break;
    scale -= excess / slope;
  }
  for (Momentum& p : momenta) p = {p[0], scale * p[1], scale * p[2], scale * p[3]};
}

}  // namespace

PhaseSpace::PhaseSpace(std::span<const int> ids, const ParamCard& card, double energy) : energy_(energy) {
  for (const int id : ids) masses_.push_back(card.MassOf(id));
  const double initial = masses_.at(0) + masses_.at(1);
  const double final = std::accumulate(masses_.begin() + kIncoming, masses_.end(), 0.0);
  if (ids.size() == kFewestParticles) {
    if (final == 0) throw InvalidInput("a single massless final particle has no phase space");
    energy_ = final;
  } else if (!(energy > std::max(initial, final))) {
    throw InvalidInput("an energy of " + DoubleText(energy) + " GeV is not above the threshold of the process, " +
                       DoubleText(std::max(initial, final)) + " GeV");
  }
}

std::vector<double> PhaseSpace::Next(Random& random) const {
  std::vector<Momentum> initial{{1, 0, 0, 1}, {1, 0, 0, -1}};
  PutOnShell(initial, masses_, energy_);
  std::vector<Momentum> final(masses_.size() - kIncoming, {energy_});
  if (final.size() > 1) {
    for (Momentum& p : final) p = Isotropic(random);
    // A boost from a fast frame leaves a rounding error in the sum, which a second one removes.
    BoostToRest(final);
    BoostToRest(final);
    PutOnShell(final, std::span(masses_).subspan(kIncoming), energy_);
  }
  std::vector<double> numbers;
  numbers.reserve(4 * masses_.size());
  for (const Momentum& p : initial) numbers.insert(numbers.end(), p.begin(), p.end());
  for (const Momentum& p : final) numbers.insert(numbers.end(), p.begin(), p.end());
  return numbers;
}

}  // namespace levee::matrix_element
