// The full covariance of a track: that of the Kalman filter, and with a map the part that comes from the error of t0.
#pragma once

#include <array>

#include "kernels/tpc/tracking/model/moving_track.h"

namespace levee::tpc {

// Finds, during one pass of the fit, how the state would change if t0 moved by its error. Only the corrections count.
// The plain shift of all hits in z is left out, since z goes with t0.
template <class Grid>
struct TimeErrorTracer {
  // A later collision puts all hits further from the electrode.
  LEVEE_HD explicit TimeErrorTracer(const Track& track)
      : moved{track.anchor.time, track.anchor.distance + track.distance_sigma} {}

  // Returns what the track has to carry along as it moves.
  LEVEE_HD StateChange* carried() { return Grid::kNeedsCollisionTime ? &change : nullptr; }

  // Call this before the track is updated with the point that it has reached.
  LEVEE_HD void Update(const Grid& grid, const MovingTrack& track, const Point& point, const Estimate& measured) {
    if (!Grid::kNeedsCollisionTime) return;
    const Position other = ShiftOf(grid, point, moved);
    track.state.UpdateChange(measured, {other.x - track.shift.x, other.y - track.shift.y, other.z - track.shift.z},
                             change);
  }

  Anchor moved;
  StateChange change;
};

// The parameters are in the order y, z, sin_phi, tan_lambda and q_over_pt.
class Covariance {
 public:
  static constexpr int kParameters = 5;
  using Triangle = std::array<float, kParameters*(kParameters + 1) / 2>;

  // The state lies in `pad_row`. Without a field, the covariances of q_over_pt are 0.
  LEVEE_HD Covariance(const TrackState& s, const StateChange& change, int pad_row, bool has_field)
      : values_{s.yy, 0, s.zz, s.ys, 0, s.ss, 0, s.zt, 0, s.tt, s.yq, 0, s.sq, 0, s.qq},
        size_(has_field ? kParameters : kParameters - 1) {
    const ClusterVariances common = CommonVariances(pad_row);
    values_[IndexOf(0, 0)] += common.y;
    // The filter takes the path as known, but an inclined track that lies at another y has come another way to this x.
    values_[IndexOf(1, 1)] += common.z + Square(s.tan_lambda * s.sin_phi) * s.yy;
    const std::array<float, kParameters> by{change.y, change.z, change.sin_phi, change.tan_lambda, change.q_over_pt};
    LEVEE_UNROLL
    for (int row = 0; row < kParameters; ++row) {
      for (int column = 0; column <= row; ++column) {
        float& value = values_[IndexOf(row, column)];
        value = row < size_ ? value + by[row] * by[column] : 0;
      }
    }
  }

  LEVEE_HD float Sigma(int parameter) const { return Sqrt(values_[IndexOf(parameter, parameter)]); }

  // Returns the lower triangle, row by row. Where parameters are almost fully correlated, rounding can leave a matrix
  // that is not positive definite. Its correlations are then reduced just enough, and the diagonal stays.
  LEVEE_HD Triangle PositiveDefinite() const {
    constexpr std::array<float, 5> kShares{1, 0.9999F, 0.999F, 0.99F, 0.9F};
    for (const float share : kShares) {
      const Triangle reduced = WithCorrelationsTimes(share);
      if (IsPositiveDefinite(reduced)) return reduced;
    }
    return WithCorrelationsTimes(0);
  }

 private:
  LEVEE_HD static constexpr int IndexOf(int row, int column) { return row * (row + 1) / 2 + column; }

  LEVEE_HD Triangle WithCorrelationsTimes(float share) const {
    Triangle values = values_;
    for (int row = 1; row < kParameters; ++row) {
      for (int column = 0; column < row; ++column) values[IndexOf(row, column)] *= share;
    }
    return values;
  }

  // This is Gaussian elimination, whose pivots are all positive for such a matrix and for no other.
  LEVEE_HD bool IsPositiveDefinite(Triangle values) const {
    constexpr float kLeastPivotShare = 1e-5F;  // Below this share of its variance, a pivot may be a rounding error.
    for (int pivot = 0; pivot < size_; ++pivot) {
      const float variance = values[IndexOf(pivot, pivot)];
      if (!(variance > kLeastPivotShare * values_[IndexOf(pivot, pivot)])) return false;
      for (int row = pivot + 1; row < size_; ++row) {
        const float factor = values[IndexOf(row, pivot)] / variance;
        for (int column = pivot + 1; column <= row; ++column)
          values[IndexOf(row, column)] -= factor * values[IndexOf(column, pivot)];
      }
    }
    return true;
  }

  Triangle values_;
  int size_;
};

}  // namespace levee::tpc
