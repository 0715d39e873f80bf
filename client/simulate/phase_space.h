// PhaseSpace makes random points for the pipeline matrix-element.
#pragma once

#include <span>
#include <vector>

#include "client/simulate/random.h"
#include "kernels/matrix_element/model/param_card.h"

namespace levee::matrix_element {

// The points are in the centre-of-mass frame, with the first particle along +z. They are flat for massless particles
// (RAMBO), and are then scaled to the masses, so they carry no weight for an integration.
class PhaseSpace {
 public:
  // `energy` is in GeV. A single final particle sets it to its own mass. Throws InvalidInput if it is too low.
  PhaseSpace(std::span<const int> ids, const ParamCard& card, double energy);

  // Returns E, px, py and pz of each particle.
  std::vector<double> Next(Random& random) const;

 private:
  std::vector<double> masses_;
  double energy_;
};

}  // namespace levee::matrix_element
