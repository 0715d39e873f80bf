// Small symmetric matrices. Every index is a constant once the loops are unrolled, so they stay in registers.
#pragma once

#include <array>

#include "kernels/device/math.h"
#include "kernels/ecal/ids.h"

namespace levee::ecal {

// There are as many pulses as samples.
template <class Real, int kSize = kSamples>
using Vector = std::array<Real, kSize>;

template <class Real, int kSize = kSamples>
struct Symmetric {
  std::array<Real, kSize*(kSize + 1) / 2> lower;

  LEVEE_HD static constexpr int Place(int row, int column) {
    return row >= column ? row * (row + 1) / 2 + column : column * (column + 1) / 2 + row;
  }
  LEVEE_HD Real& operator()(int row, int column) { return lower[Place(row, column)]; }
  LEVEE_HD const Real& operator()(int row, int column) const { return lower[Place(row, column)]; }
};

// This class factorises a matrix as L D L^T, where L has ones on its diagonal.
template <class Real, int kSize = kSamples>
class Factors {
 public:
  // invert(k, pivot) gives 1 / D[k]. Where it gives 0, row and column k drop out of the system.
  template <class Invert>
  LEVEE_HD Factors(const Symmetric<Real, kSize>& matrix, Invert invert) {
    LEVEE_UNROLL
    for (int row = 0; row < kSize; ++row) {
      Vector<Real, kSize> scaled;  // This vector holds the present row of L D.
      LEVEE_UNROLL
      for (int column = 0; column <= row; ++column) {
        Real sum = matrix(row, column);
        LEVEE_UNROLL
        for (int k = 0; k < column; ++k) sum = Fnma(scaled[k], factors_(column, k), sum);
        scaled[column] = sum;
        factors_(row, column) = column == row ? invert(row, sum) : sum * inverse_pivot(column);
      }
    }
  }

  LEVEE_HD Real inverse_pivot(int k) const { return factors_(k, k); }

  // Returns L^-1 x, for an x that is zero before index `first`.
  LEVEE_HD Vector<Real, kSize> Forward(Vector<Real, kSize> x, int first = 0) const {
    LEVEE_UNROLL
    for (int row = 1; row < kSize; ++row) {
      LEVEE_UNROLL
      for (int k = 0; k < row; ++k) {
        if (k >= first) x[row] = Fnma(factors_(row, k), x[k], x[row]);
      }
    }
    return x;
  }

  LEVEE_HD Vector<Real, kSize> Solve(const Vector<Real, kSize>& right) const {
    Vector<Real, kSize> x = Forward(right);
    LEVEE_UNROLL
    for (int row = kSize - 1; row >= 0; --row) {
      x[row] = x[row] * inverse_pivot(row);
      LEVEE_UNROLL
      for (int k = kSize - 1; k > row; --k) x[row] = Fnma(factors_(k, row), x[k], x[row]);
    }
    return x;
  }

 private:
  Symmetric<Real, kSize> factors_;  // One matrix holds L below its diagonal and 1 / D on it.
};

}  // namespace levee::ecal
