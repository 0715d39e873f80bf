// The colour matrix of a set of ordered amplitudes, exact for SU(3).
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace levee::matrix_element {

// A term is a product of strings of generators, with a digit for each gluon. A capital letter stands for a quark line:
// what comes before it ends on the line's column index, and what follows starts on its row index. Both are read in a
// ring.
struct ColourTerm {
  int coefficient;
  std::string ring;
  std::string second_ring;  // The second ring is empty if the term has only one.
};

// These terms make the colour factor of one amplitude. All those of a process are made of the same letters.
using ColourFactor = std::vector<ColourTerm>;

struct ColourMatrix {
  std::vector<std::vector<int64_t>> rows;  // The rows go up to the diagonal, and have no common divisor.
  double scale = 1;
};

// `traceless` can be false where the factors are made of commutators, which the U(1) part does not survive.
ColourMatrix ColourMatrixOf(const std::vector<ColourFactor>& factors, bool traceless);

}  // namespace levee::matrix_element
