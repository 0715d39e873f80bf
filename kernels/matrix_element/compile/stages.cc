#include "kernels/matrix_element/compile/stages.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <map>
#include <set>

namespace levee::matrix_element {
namespace {

// This bit marks a stage of its own for the sum over colours.
constexpr Stages::Key kSquaresKey = 1U << kMaxParticles;
// A thread has registers for 127 numbers. It keeps at most this many of them for the amplitudes,
constexpr size_t kMaxHeldAmplitudes = 100;
// and on average this many for each stage that was merged into its own.
constexpr size_t kMaxHeldOfMergedStage = 2;

}  // namespace

Stages::Stages(const Trace& trace)
    : trace_(trace), needed_(trace.nodes.size()), last_((1U << trace.outer.count) - 1), columns_(needed_.size(), -1) {
  needed_[trace.pole / 2] = needed_[trace.square / 2] = true;
  for (size_t index = needed_.size(); index-- > 0;) {
    for (const Trace::Operand operand : trace.nodes[index].operands) {
      if (needed_[index] && operand >= 0) needed_[operand / 2] = true;
    }
  }
  for (const Trace::Node& node : trace.nodes) keys_.push_back(node.outer_spins);
  MergeShortLivedStages();
  SplitOffSquares();
  FillTable();
}

// Calls visit(node, user) for each computed operand of each needed node, in the order of the users.
template <class Visit>
void Stages::ForEachUse(Visit visit) const {
  for (size_t user = 0; user < needed_.size(); ++user) {
    for (const Trace::Operand operand : trace_.nodes[user].operands) {
      if (needed_[user] && operand >= 0 && trace_.nodes[operand / 2].IsComputed()) visit(operand / 2, user);
    }
  }
}

// The stages that lack one spin would fill most of the table, and only the last stage reads them. Where it needs each
// of their numbers just once, it computes them itself, which is faster than storing and reading them.
void Stages::MergeShortLivedStages() {
  std::vector<size_t> last_use(keys_.size());
  ForEachUse([&](size_t node, size_t user) {
    if (keys_[node] != keys_[user]) last_use[node] = user;
  });
  std::map<Key, size_t> lifetimes;
  for (size_t node = 0; node < keys_.size(); ++node) {
    if (last_use[node] != 0) lifetimes[keys_[node]] += last_use[node] - node;
  }
  for (Key& key : keys_) {
    if (key != 0 && std::has_single_bit(last_ ^ key) && lifetimes[key] <= kMaxHeldOfMergedStage * keys_.size())
      key = last_;
  }
}

void Stages::SplitOffSquares() {
  std::set<size_t> amplitudes;
  ForEachUse([&](size_t node, size_t user) {
    if (keys_[node] == last_ && node < trace_.first_of_squares && user >= trace_.first_of_squares)
      amplitudes.insert(node);
  });
  if (amplitudes.size() <= kMaxHeldAmplitudes) return;
  std::replace(keys_.begin() + static_cast<ptrdiff_t>(trace_.first_of_squares), keys_.end(), last_,
               last_ | kSquaresKey);
  last_ |= kSquaresKey;
}

void Stages::FillTable() {
  const auto add = [this](size_t node) {
    if (IsInTable(node)) return;
    columns_[node] = static_cast<int>(table_columns_);
    table_columns_ += StatesOf(keys_[node]);
  };
  ForEachUse([&](size_t node, size_t user) {
    if (keys_[node] != keys_[user]) add(node);
  });
  if (const size_t square = trace_.square / 2; keys_[square] != last_ && trace_.nodes[square].IsComputed()) add(square);
}

std::vector<std::vector<Stages::Key>> Stages::Levels() const {
  std::map<int, std::set<Key>> by_bits{{0, {0}}};
  by_bits[std::popcount(last_)].insert(last_);
  for (size_t node = 0; node < keys_.size(); ++node) {
    if (IsInTable(node)) by_bits[std::popcount(keys_[node])].insert(keys_[node]);
  }
  std::vector<std::vector<Key>> levels;
  levels.reserve(by_bits.size());
  for (const auto& [bits, keys] : by_bits) levels.emplace_back(keys.begin(), keys.end());
  return levels;
}

Stages::Slice Stages::Whole(Key key) const {
  Slice slice{key};
  for (size_t node = 0; node < keys_.size(); ++node) {
    if (needed_[node] && trace_.nodes[node].IsComputed() && keys_[node] == key) slice.nodes.push_back(node);
  }
  return slice;
}

std::vector<Stages::Slice> Stages::SlicesOf(Key key, size_t operations) const {
  if (key == 0 || key == last_) return {Whole(key)};
  std::vector<Slice> slices;
  std::set<size_t> reached;
  const auto is_own = [&](size_t node) { return trace_.nodes[node].IsComputed() && keys_[node] == key; };
  const auto end_slice = [&] {
    std::ranges::copy_if(reached, std::back_inserter(slices.emplace_back(Slice{key}).nodes), is_own);
    reached.clear();
  };
  for (const size_t result : Whole(key).nodes) {
    if (!IsInTable(result)) continue;
    if (reached.size() > operations) end_slice();
    for (std::vector<size_t> open{result}; !open.empty();) {
      const size_t node = open.back();
      open.pop_back();
      if (!reached.insert(node).second || (trace_.nodes[node].IsComputed() && !is_own(node))) continue;
      for (const Trace::Operand operand : trace_.nodes[node].operands) {
        if (operand >= 0) open.push_back(operand / 2);
      }
    }
  }
  end_slice();
  return slices;
}

uint32_t Stages::StatesOf(Key key) const {
  uint32_t states = 1;
  for (int spin = 0; spin < trace_.outer.count; ++spin)
    states *= (key >> spin & 1) != 0 ? trace_.outer.radices.at(spin) : 1;
  return states;
}

}  // namespace levee::matrix_element
