// Finds the Feynman diagrams of a process, as a graph of off-shell currents without spins and colours.
//
// A current is the sum of all subdiagrams that join a set of legs to one more line (Berends and Giele, Nucl. Phys. B
// 306 (1988) 759). One particle is the root, and the amplitude is its product with the current of all others.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/matrix_element/model/couplings.h"
#include "kernels/matrix_element/model/process.h"

namespace levee::matrix_element {

struct Diagrams {
  // A branching is one vertex that makes a current out of two or three others.
  struct Branching {
    int vertex;
    std::array<int, 4> currents;  // Each line of the vertex has its current here, or -1 if it is the one that is made.
  };

  struct Current {
    uint32_t legs;
    int id;  // The current flows into its next vertex as this particle.
    int qed_order;
    bool amputated;                     // Such a current lacks its last propagator.
    std::vector<Branching> branchings;  // An external particle has none.
  };

  std::vector<int> leg_ids;
  std::vector<Vertex> vertices;
  std::vector<Current> currents;  // Each comes after those that it is made of.
  // The amplitude is the sum over these pairs of the root and an amputated current of all other legs.
  std::vector<std::pair<int, int>> cuts;
  std::vector<OrderCondition> squared_orders;
  ParameterSet parameters = 0;  // The value depends on these parameters,
  uint32_t species = 0;         // and on these species, which have a bit each.

  // Says whether the square keeps the product of two amplitudes of these electroweak orders.
  bool KeepsProduct(int qed_order, int other) const;
};

// Throws InvalidInput, with the reason alone, if no diagram is left or the process has too many particles.
Diagrams FindDiagrams(const Process& process, const Spectrum& spectrum);

}  // namespace levee::matrix_element
