// Turns a plan into a program.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/matrix_element/evaluate/program.h"
#include "kernels/matrix_element/plan/plan.h"

namespace levee::matrix_element {

// A Layout owns the tables of a program, in one block that can be copied to a device.
class Layout {
 public:
  // The first `inner_spins` of the plan become the inner ones. There must be at most MostInnerSpins.
  Layout(const Plan& plan, int inner_spins);

  // Returns how many spins can be inner ones, without more inner states or slots than these.
  static int MostInnerSpins(const Plan& plan, int max_states, uint32_t max_slots);

  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(block_)); }
  // Returns the program whose tables are a copy of bytes() at `block`.
  Program At(const std::byte* block) const;
  // Returns the indices of the program's steps in the order of the plan, which is depth first.
  const std::vector<uint32_t>& plan_order() const { return plan_order_; }
  Program program() const { return At(bytes().data()); }

 private:
  template <class T>
  Extent Append(const std::vector<T>& table);

  std::vector<Term> block_;  // A Term has the strictest alignment of all entries.
  Extent steps_, terms_, items_, level_ends_, projections_;
  Program sizes_{};
  std::vector<uint32_t> plan_order_;
};

}  // namespace levee::matrix_element
