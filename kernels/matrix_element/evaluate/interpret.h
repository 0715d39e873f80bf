// The kernel that runs any program, by reading its steps from memory.
#pragma once

#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/matrix_element/evaluate/recursion.h"

namespace levee::matrix_element {

// A block takes a few points at a time. Its threads share out the items of a level for all of them, and wait for each
// other before the next level. So one large point keeps a whole block busy, and its values stay in the caches.
struct Interpret {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerProcessor = 3;
  using Shared = NoShared;

  Program program;
  const double* weights;
  PointTable input, output;
  uint32_t points;
  // A launch takes these combinations of the outer spins. On the CPU it always takes all of them.
  uint32_t first_combination, end_combination;
  uint32_t point_bits;      // A block takes 2 to the power of this many points, and at most a tile of the tables.
  Complex<double>* values;  // Each block has two pairs here for each slot of each of its points.

  struct Memory {
    const double* weights;
    const double* input;
    Complex<double>* values;
    uint32_t slots, point_bits;

    LEVEE_HD double Input(int column) const { return input[column * size_t{PointTable::kTile}]; }
    LEVEE_HD double WeightAt(int index) const { return weights[index]; }
    LEVEE_HD Complex<double>& At(uint32_t slot, int pair) const { return values[(slot + pair * slots) << point_bits]; }
  };

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    // The threads of a block are a multiple of its points, so each thread keeps to one of them.
    const uint32_t own = thread.index() & ((1U << point_bits) - 1), rank = thread.index() >> point_bits;
    Complex<double>* const own_values = values + (size_t{thread.block()} * 2 * program.slots << point_bits) + own;
    for (uint32_t first = thread.block() << point_bits; first < points; first += thread.blocks() << point_bits) {
      const Memory memory{weights, &input.At(first + own, 0), own_values, program.slots, point_bits};
      const Recursion<double, Memory> recursion(program, memory);
      for (uint32_t combination = first_combination; combination < end_combination; ++combination) {
        const uint32_t changed = combination == first_combination ? 0 : program.outer.ChangedAt(combination);
        uint32_t start = 0;
        for (const uint32_t end : program.level_ends) {
          for (uint32_t i = start + rank; i < end; i += Thread::kThreads >> point_bits) {
            const uint32_t item = program.items[i];
            const Step step = program.steps[item >> kStateBits];
            if (combination == first_combination || (step.outer_spins & changed) != 0)
              recursion.Run(step, item & ((1U << kStateBits) - 1), combination);
          }
          start = end;
          thread.SyncBlock();
        }
        if (rank == 0) {
          output.At(first + own, 0) = memory.At(program.pole_slot, 1).re;
          output.At(first + own, 1 + combination) = memory.At(program.square_slot, 1).re;
        }
        thread.SyncBlock();
      }
    }
  }

  // Takes a point in each element of a pack. It needs no `values`.
  void RunOnCpu() const;
};

}  // namespace levee::matrix_element
