// Runs a plan on one point, or on a pack of points.
#pragma once

#include "kernels/matrix_element/evaluate/kinematics.h"
#include "kernels/matrix_element/evaluate/recursion.h"

namespace levee::matrix_element {

// These steps are read from memory. The steps of a specialised kernel have the same three methods, and make the same
// calls with constants, so both give the same bits.
struct StoredSteps {
  const Step* steps;
  const Plan& plan;

  LEVEE_HD int states() const { return plan.states; }

  template <class Machine>
  LEVEE_HD void ForPoint(Machine& machine) const {
    Run(machine, steps, plan.point_steps);
  }
  template <class Machine>
  LEVEE_HD void ForState(Machine& machine) const {
    Run(machine, steps + plan.point_steps, plan.state_steps);
  }

  template <class Machine>
  LEVEE_HD static void Run(Machine& machine, const Step* first, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) {
      const Step step = first[i];
      machine.Do(step.op, step.a, step.b, step.c, step.d, step.weight);
    }
  }
};

// Fills the fixed slots from the legs at their start. Returns the legs of a singular pole, or 0.
template <class Real, class Steps, class Slots>
LEVEE_HD Real Prepare(const Steps& steps, const Model& model, Slots fixed) {
  Kinematics<Real, Slots> kinematics(model, fixed);
  steps.ForPoint(kinematics);
  return kinematics.singular_legs();
}

template <class Real, class Steps, class Fixed, class Work>
LEVEE_HD Real SquareOfState(const Steps& steps, const Model& model, Fixed fixed, Work work, int state) {
  Recursion<Real, Fixed, Work> recursion(model, fixed, work, state);
  steps.ForState(recursion);
  return recursion.result();
}

template <class Real>
struct Outcome {
  Real singular_legs;
  Real sum;
};

template <class Real, class Steps, class Slots>
LEVEE_HD Outcome<Real> Evaluate(const Steps& steps, const Model& model, Slots fixed, Slots work) {
  Outcome<Real> outcome{Prepare<Real>(steps, model, fixed), Real{}};
  const int states = steps.states();
  LEVEE_NO_UNROLL
  for (int state = 0; state < states; ++state) outcome.sum += SquareOfState<Real>(steps, model, fixed, work, state);
  return outcome;
}

// Kernels that give each state a thread add the states with this, in the order of Evaluate, to get the same bits.
LEVEE_HD double SumOfStates(const double* squares, int states) {
  double sum = 0;
  for (int state = 0; state < states; ++state) sum += squares[state];
  return sum;
}

// The slots of one point lie between those of its neighbours, so that a warp reads them together.
struct Interleaved {
  double* first;
  uint32_t stride;

  LEVEE_HD double& operator[](int slot) const { return first[slot * stride]; }
};

}  // namespace levee::matrix_element
