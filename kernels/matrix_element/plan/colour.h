// Exact SU(3) colour, in the basis of strings of generators (Mangano and Parke, Phys. Rep. 200 (1991) 301).
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

namespace levee::matrix_element {

// A colour flow says which leg follows which in the products of generators. A string runs from a row spinor through
// gluons to a column spinor. The flow of a current may have an open end on either side.
struct ColourFlow {
  static constexpr int kNone = -1;

  uint64_t links = 0;  // Each leg has four bits here: one more than the leg that follows it, or 0.
  int head = kNone;    // An open string starts with this leg,
  int tail = kNone;    // and an open string ends with this one.

  int Next(int leg) const { return static_cast<int>(links >> (4 * leg) & 15) - 1; }
  void Link(int leg, int next) {
    links = (links & ~(uint64_t{15} << (4 * leg))) | static_cast<uint64_t>(next + 1) << (4 * leg);
  }
  // Returns the matrix product. A factor without the matching open end is only carried along.
  ColourFlow operator*(const ColourFlow& right) const;
  // Returns both flows side by side, with their open ends left open.
  ColourFlow Beside(const ColourFlow& other) const;
  // Reverses a flow that is one string of gluons.
  ColourFlow Reversed() const;
  auto operator<=>(const ColourFlow&) const = default;
};

// Sums products of closed flows over all colours.
//
// For gluons alone, the flows are the traces in which the last leg comes right before the first. Each stands for the
// nested commutator of Del Duca, Dixon and Maltoni, Nucl. Phys. B 571 (2000) 51.
//
// Swapping two gluons does not change a product. So the matrix falls into blocks, one for each choice of even or odd
// under a few disjoint swaps, and the sum over colours takes several times fewer operations.
class ColourBasis {
 public:
  // `gluons` has a bit for each leg that is one.
  ColourBasis(std::span<const uint64_t> flows, uint32_t gluons, int legs);

  int blocks() const { return 1 << swaps_.size(); }
  int block_size() const { return static_cast<int>(representatives_.size()); }
  // A member of a block is a sum of flows. This returns each of them with its sign.
  std::vector<std::pair<uint64_t, int>> Member(int block, int index) const;
  double Product(int block, int row, int column) const {
    return products_[(static_cast<size_t>(block) * block_size() + row) * block_size() + column];
  }

 private:
  uint64_t Swapped(uint64_t flow, int choice) const;
  int64_t ScaledProduct(uint64_t left, uint64_t right);

  uint32_t gluons_;
  int legs_;
  std::vector<std::pair<int, int>> swaps_;
  std::vector<uint64_t> representatives_;
  std::map<std::pair<uint64_t, uint64_t>, int64_t> known_;
  std::vector<double> products_;
};

}  // namespace levee::matrix_element
