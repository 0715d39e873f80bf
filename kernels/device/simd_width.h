// These functions choose the width of the packs that the CPU back end uses. Products do not depend on it.
#pragma once

namespace levee {

// Returns 16 floats with AVX-512, 8 with AVX2, and 1 otherwise.
int SimdWidth();

// Holds SimdWidth() to at most `elements` from now on, so that tests and benchmarks reach the narrower code.
void LimitSimdWidth(int elements);

}  // namespace levee
