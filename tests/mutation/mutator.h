// Random damage, for tests of what must hold whatever the input.
#pragma once

#include "client/simulate/random.h"
#include "tests/support/runner.h"

namespace levee::testing {

// For any format: flips a bit, or overwrites, cuts, removes or repeats bytes.
void MutateBytes(Bytes& bytes, Random& random);

// For an FRD event. Aims at the fields that steer the unpacker and the fit, and mostly mends the framing and the CRCs
// afterwards, so that the damage gets past them.
void MutateEcalEvent(Bytes& event, Random& random);

}  // namespace levee::testing
