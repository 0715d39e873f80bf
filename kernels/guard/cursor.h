// Reads input whose own contents say how far to step.
#pragma once

#include <cstdint>

#include "kernels/guard/span.h"

namespace levee {

// No step takes a cursor past the end, and no read leaves the view.
template <class T>
class Cursor {
 public:
  LEVEE_HD explicit Cursor(Span<const T> items, size_t position = 0) : items_(items) { Seek(position); }

  LEVEE_HD size_t position() const { return position_; }
  LEVEE_HD size_t left() const { return items_.size() - position_; }
  LEVEE_HD bool AtEnd() const { return position_ >= items_.size(); }

  // Returns zero at and past the end.
  LEVEE_HD T Peek(size_t ahead = 0) const { return !kGuarded || ahead < left() ? items_[position_ + ahead] : T{}; }

  // Moves by at least one, so that a loop until AtEnd() ends whatever lengths the input holds.
  LEVEE_HD void Advance(size_t count = 1) { position_ += kGuarded ? Min(Max(count, 1), left()) : count; }
  LEVEE_HD void Seek(size_t position) { position_ = kGuarded ? Min(position, items_.size()) : position; }

 private:
  Span<const T> items_;
  size_t position_ = 0;
};

}  // namespace levee
