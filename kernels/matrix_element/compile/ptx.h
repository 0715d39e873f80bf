// Writes a trace as kernels in PTX, the assembly language that NVIDIA's driver compiles. Every operation names its
// rounding, so the compiler may not fuse or reorder it, and the bits are those of the interpreter.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/matrix_element/compile/trace.h"

namespace levee::matrix_element {

enum class Schedule : uint8_t {
  // There is one kernel, in which a thread takes a point through all combinations of the outer spins.
  kByPoint,
  // There is one kernel, in which a block takes a few points through all Stages, with their table in shared memory.
  kByBlock,
  // There is a kernel for each level of the Stages, and their table is in global memory.
  kByStage,
};

// All kernels take these arguments.
struct PtxArguments {
  static constexpr size_t kMaxWeights = 120;

  const double* input;
  double* output;
  double* table;
  uint32_t points;
  uint32_t zero;  // The compiler cannot know that this is 0.
  std::array<double, kMaxWeights> weights;
};

struct PtxKernels {
  // The kernels are to be launched in this order. The name of each is "stage" and its index.
  struct Launch {
    uint32_t threads_per_point;
    uint32_t rows;  // The grid has this many rows of blocks.
  };

  std::string text;
  std::vector<Launch> launches;
  uint32_t threads = 0;        // A block has this many threads,
  uint32_t shared_bytes = 0;   // and this much shared memory.
  OuterSpins outer;            // The output has a square for each combination of these spins.
  uint32_t table_columns = 0;  // The table in global memory takes this many numbers for each point.
  size_t operations = 0;       // The text has this many operations on numbers.
};

PtxKernels WritePtx(const Trace& trace, Schedule schedule);

}  // namespace levee::matrix_element
