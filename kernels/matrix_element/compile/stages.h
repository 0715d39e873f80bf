// Cuts a trace into stages. A stage has the numbers that depend on one set of outer spins, and a thread computes them
// for one point and one combination of these spins. Numbers that later stages need go through a table.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/matrix_element/compile/trace.h"

namespace levee::matrix_element {

class Stages {
 public:
  // A key has a bit for each outer spin of its stage. A stage reads only from those whose keys have fewer bits.
  using Key = uint32_t;

  explicit Stages(const Trace& trace);

  // Returns the keys of all stages, in groups that can run side by side.
  std::vector<std::vector<Key>> Levels() const;
  Key KeyOf(size_t node) const { return keys_[node]; }
  Key last() const { return last_; }
  uint32_t StatesOf(Key key) const;

  // A slice is a part of a stage that a thread can compute by itself. Its nodes are in the order of the trace.
  struct Slice {
    Key key;
    std::vector<size_t> nodes;
  };
  // Cuts a stage into slices of about `operations` operations and reads. Each repeats what it needs of the others. The
  // first and the last stage stay whole.
  std::vector<Slice> SlicesOf(Key key, size_t operations) const;
  Slice Whole(Key key) const;

  bool IsNeeded(size_t node) const { return needed_[node]; }
  bool IsInTable(size_t node) const { return columns_[node] >= 0; }
  // A node in the table has a column for each state of its stage. This returns the first.
  uint32_t ColumnOf(size_t node) const { return columns_[node]; }
  uint32_t table_columns() const { return table_columns_; }

 private:
  template <class Visit>
  void ForEachUse(Visit visit) const;
  void MergeShortLivedStages();
  void SplitOffSquares();
  void FillTable();

  const Trace& trace_;
  std::vector<bool> needed_;
  std::vector<Key> keys_;
  Key last_;
  std::vector<int> columns_;
  uint32_t table_columns_ = 0;
};

}  // namespace levee::matrix_element
