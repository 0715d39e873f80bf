// One process with definite particles, and the rules that choose its diagrams.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "kernels/matrix_element/model/particles.h"

namespace levee::matrix_element {

// This is a condition on the number of electroweak or strong vertices, such as QED<=2 or QCD^2==4.
struct OrderCondition {
  int per_qed;  // The order counts each electroweak vertex this many times,
  int per_qcd;  // and each strong one this many times.
  bool squared;
  bool exact;
  int bound;

  // With `squared`, both numbers are summed over the amplitude and its conjugate.
  bool HoldsFor(int qed, int vertices) const {
    const int order = per_qed * qed + per_qcd * (vertices - qed);
    return exact ? order == bound : order <= bound;
  }
  auto operator<=>(const OrderCondition&) const = default;
};

struct DiagramFilter {
  std::vector<OrderCondition> orders;  // Without any, the lowest electroweak order that has a diagram is kept.
  ParticleSet forbidden = 0;
  ParticleSet forbidden_in_s_channel = 0;
  // A diagram must have all the particles of one of these sets in its s channels.
  std::vector<ParticleSet> required_in_s_channel;

  auto operator<=>(const DiagramFilter&) const = default;
};

// A part is the production, or one decay of a chain.
struct Part {
  std::vector<int> initial;  // The production has two initial particles, and a decay has one.
  std::vector<int> stable;
  std::vector<Part> decays;
  DiagramFilter filter;

  // Parts that differ only in the order of their particles have the same key, once both are sorted.
  std::string Key() const;
};

// The legs of a process are its two initial particles, and then, part by part, the stable ones. Each part comes before
// its decays. All lists of a Process are sorted, so that every order of the particles has the same plan.
struct Process {
  Part production;

  std::vector<int> LegIds() const;
  // Returns the number of initial spins and colours, times the orders of identical final particles.
  int Divisor() const;
};

// This is a process, with the place that each of its legs has among the particles of an event.
struct MatchedProcess {
  Process process;
  std::vector<int> particle_of_leg;
};

}  // namespace levee::matrix_element
