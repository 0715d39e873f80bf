#include "kernels/matrix_element/plan/colour.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <set>
#include <utility>

#include "kernels/matrix_element/model/particles.h"

namespace levee::matrix_element {
namespace {

constexpr int kColours = 3;
using LegMap = std::array<int, kMaxParticles>;

uint64_t Renamed(uint64_t links, const LegMap& names) {
  const ColourFlow flow{links};
  ColourFlow renamed;
  for (int leg = 0; leg < kMaxParticles; ++leg) {
    if (flow.Next(leg) != ColourFlow::kNone) renamed.Link(names[leg], names[flow.Next(leg)]);
  }
  return renamed.links;
}

// In U(3), one flow times the conjugate of another is 3 for each loop of: forward in one, backward in the other. The
// gluons of `left_out` are passed over.
int64_t Loops(const ColourFlow& a, const ColourFlow& b, uint32_t left_out) {
  const auto next = [left_out](const ColourFlow& flow, int leg) {
    for (leg = flow.Next(leg); (left_out >> leg & 1) != 0;) leg = flow.Next(leg);
    return leg;
  };
  LegMap backward{};
  uint32_t unseen = 0;
  for (int leg = 0; leg < kMaxParticles; ++leg) {
    if (b.Next(leg) == ColourFlow::kNone || (left_out >> leg & 1) != 0) continue;
    backward[next(b, leg)] = leg;
    unseen |= 1U << leg;
  }
  int64_t product = 1;
  for (; unseen != 0; product *= kColours) {
    for (int leg = std::countr_zero(unseen); (unseen >> leg & 1) != 0; leg = backward[next(a, leg)])
      unseen &= ~(1U << leg);
  }
  return product;
}

// Returns the traces, with their signs, of the last gluon times the nested commutator [[T0, Ta], Tb]...
std::vector<std::pair<ColourFlow, int>> Commutators(const ColourFlow& order, int last) {
  std::vector<std::pair<ColourFlow, int>> terms{{{0, 0, 0}, 1}};
  for (int leg = order.Next(0); leg != last; leg = order.Next(leg)) {
    const ColourFlow gluon{0, leg, leg};
    for (const auto& [flow, sign] : std::exchange(terms, {}))
      terms.insert(terms.end(), {{flow * gluon, sign}, {gluon * flow, -sign}});
  }
  for (auto& [flow, sign] : terms) {
    flow.Link(flow.tail, last);
    flow.Link(last, flow.head);
  }
  return terms;
}

int SignOf(int block, int choice) { return std::popcount(static_cast<unsigned>(block & choice)) % 2 == 0 ? 1 : -1; }

}  // namespace

ColourFlow ColourFlow::operator*(const ColourFlow& right) const {
  if (tail == kNone || right.head == kNone) return Beside(right);
  ColourFlow product{links | right.links, head, right.tail};
  product.Link(tail, right.head);
  return product;
}

ColourFlow ColourFlow::Beside(const ColourFlow& other) const {
  return {links | other.links, std::max(head, other.head), std::max(tail, other.tail)};
}

ColourFlow ColourFlow::Reversed() const {
  ColourFlow reversed{0, tail, head};
  for (int leg = head; leg != tail; leg = Next(leg)) reversed.Link(Next(leg), leg);
  return reversed;
}

ColourBasis::ColourBasis(std::span<const uint64_t> flows, uint32_t gluons, int legs) : gluons_(gluons), legs_(legs) {
  uint32_t movable = std::popcount(gluons) == legs ? gluons & ~(1U | 1U << (legs - 1)) : gluons;
  // One more swap doubles the additions for each member, and halves its row of the matrix.
  while (std::popcount(movable) >= 2 && std::ssize(flows) > 4 * blocks() * blocks()) {
    swaps_.emplace_back(std::countr_zero(movable), std::countr_zero(movable & (movable - 1)));
    movable &= ~(1U << swaps_.back().first | 1U << swaps_.back().second);
  }
  std::set<uint64_t> lowest;
  for (uint64_t flow : flows) {
    const uint64_t first = flow;
    for (int choice = 1; choice < blocks(); ++choice) flow = std::min(flow, Swapped(first, choice));
    lowest.insert(flow);
  }
  representatives_.assign(lowest.begin(), lowest.end());

  const size_t size = representatives_.size();
  products_.resize(blocks() * size * size);
  double scale = blocks();
  for (int i = 0; i < std::popcount(gluons); ++i) scale *= 2 * kColours;
  for (size_t row = 0; row < size; ++row) {
    for (size_t column = 0; column <= row; ++column) {
      std::vector<int64_t> sums(blocks());
      for (int choice = 0; choice < blocks(); ++choice) {
        const int64_t product = ScaledProduct(representatives_[row], Swapped(representatives_[column], choice));
        for (int block = 0; block < blocks(); ++block) sums[block] += SignOf(block, choice) * product;
      }
      for (size_t block = 0; block < sums.size(); ++block) {
        products_[(block * size + row) * size + column] = products_[(block * size + column) * size + row] =
            static_cast<double>(sums[block]) / scale;
      }
    }
  }
}

std::vector<std::pair<uint64_t, int>> ColourBasis::Member(int block, int index) const {
  std::vector<std::pair<uint64_t, int>> flows;
  for (int choice = 0; choice < blocks(); ++choice)
    flows.emplace_back(Swapped(representatives_[index], choice), SignOf(block, choice));
  return flows;
}

// `choice` has a bit for each swap that is made.
uint64_t ColourBasis::Swapped(uint64_t flow, int choice) const {
  LegMap names;
  std::iota(names.begin(), names.end(), 0);
  for (size_t i = 0; i < swaps_.size(); ++i) {
    if ((choice >> i & 1) != 0) std::swap(names[swaps_[i].first], names[swaps_[i].second]);
  }
  return Renamed(flow, names);
}

// By Fierz's identity each gluon is half of a U(3) one, less a sixth of none. The result is scaled by 6 for each.
int64_t ColourBasis::ScaledProduct(uint64_t left, uint64_t right) {
  // A product does not depend on the names of the gluons, so they are numbered as they come in the left flow.
  const bool only_gluons = std::popcount(gluons_) == legs_;
  LegMap names;
  std::iota(names.begin(), names.end(), 0);
  uint32_t unnamed = only_gluons ? gluons_ & ~1U : gluons_;
  for (int start = 0; start < legs_; ++start) {
    if ((gluons_ >> start & 1) != 0 && !(only_gluons && start == 0)) continue;
    for (int leg = ColourFlow{left}.Next(start); leg != ColourFlow::kNone && leg != start && (gluons_ >> leg & 1) != 0;
         leg = ColourFlow{left}.Next(leg)) {
      names[leg] = std::countr_zero(unnamed);
      unnamed &= unnamed - 1;
    }
  }
  const ColourFlow a{Renamed(left, names)}, b{Renamed(right, names)};
  const auto [entry, fresh] = known_.try_emplace({a.links, b.links}, 0);
  if (!fresh) return entry->second;
  const auto weight_without = [this](uint32_t left_out) {
    int64_t weight = std::popcount(left_out) % 2 == 0 ? 1 : -1;
    for (int i = std::popcount(gluons_ & ~left_out); i > 0; --i) weight *= kColours;
    return weight;
  };
  if (only_gluons) {  // Commutators have no trace, so U(3) gives the same as SU(3).
    const auto others = Commutators(b, legs_ - 1);
    for (const auto& [flow, sign] : Commutators(a, legs_ - 1)) {
      for (const auto& [other, other_sign] : others) entry->second += Loops(flow, other, 0) * sign * other_sign;
    }
    return entry->second *= weight_without(0);
  }
  for (uint32_t left_out = gluons_;; left_out = (left_out - 1) & gluons_) {
    entry->second += weight_without(left_out) * Loops(a, b, left_out);
    if (left_out == 0) return entry->second;
  }
}

}  // namespace levee::matrix_element
