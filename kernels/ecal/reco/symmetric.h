// Small symmetric matrices. Every index is a constant once the loops are unrolled, so they stay in registers.
#pragma once

#include <array>

#include "kernels/device/math.h"
#include "kernels/ecal/ids.h"

namespace levee::ecal {

// There are as many pulses as samples.
template <class Real>
using Vector = std::array<Real, kSamples>;

template <class Real>
struct Symmetric {
  std::array<Real, kSamples*(kSamples + 1) / 2> lower;

  LEVEE_HD static constexpr int Place(int row, int column) {
    return row >= column ? row * (row + 1) / 2 + column : column * (column + 1) / 2 + row;
  }
  LEVEE_HD Real& operator()(int row, int column) { return lower[Place(row, column)]; }
  LEVEE_HD const Real& operator()(int row, int column) const { return lower[Place(row, column)]; }
};

// This class factorises a matrix as L D L^T, where L has ones on its diagonal.
template <class Real>
class Factors {
 public:
  // invert(k, pivot) gives 1 / D[k]. Where it gives 0, row and column k drop out of the system.
  template <class Invert>
  LEVEE_HD Factors(const Symmetric<Real>& matrix, Invert invert) {
    LEVEE_UNROLL
    for (int row = 0; row < kSamples; ++row) {
      Vector<Real> scaled;  // This vector holds the present row of L D.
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
  LEVEE_HD Vector<Real> Forward(Vector<Real> x, int first = 0) const {
    LEVEE_UNROLL
    for (int row = 1; row < kSamples; ++row) {
      LEVEE_UNROLL
      for (int k = 0; k < row; ++k) {
        if (k >= first) x[row] = Fnma(factors_(row, k), x[k], x[row]);
      }
    }
    return x;
  }

  LEVEE_HD Vector<Real> Solve(const Vector<Real>& right) const {
    Vector<Real> x = Forward(right);
    LEVEE_UNROLL
    for (int row = kSamples - 1; row >= 0; --row) {
      x[row] = x[row] * inverse_pivot(row);
      LEVEE_UNROLL
      for (int k = kSamples - 1; k > row; --k) x[row] = Fnma(factors_(k, row), x[k], x[row]);
    }
    return x;
  }

 private:
  Symmetric<Real> factors_;  // One matrix holds L below its diagonal and 1 / D on it.
};

}  // namespace levee::ecal
