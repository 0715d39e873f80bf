// Gives the currents of a process their helicities and colour flows, and writes the steps that compute them.
#pragma once

#include "kernels/matrix_element/plan/diagrams.h"
#include "kernels/matrix_element/plan/plan.h"

namespace levee::matrix_element {

// Throws InvalidInput, with the reason alone, if the plan would pass kMaxTerms or kMaxColourFlows.
Plan MakePlan(const Diagrams& diagrams, const Spectrum& spectrum, int divisor);

}  // namespace levee::matrix_element
