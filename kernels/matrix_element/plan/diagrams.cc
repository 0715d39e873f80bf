#include "kernels/matrix_element/plan/diagrams.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include <fmt/core.h>
#include "common/invalid_input.h"

namespace levee::matrix_element {
namespace {

constexpr uint32_t kIncomingLeaves = 3;

// The recursion of one part starts from its leaves: its stable particles, and the currents of its decays.
class PartRecursion {
 public:
  // This is a current, with what the conditions of its own part need to know of it.
  struct Entry {
    int current;
    int own_order = 0;
    ParticleSet required_found = 0;
  };
  using Entries = std::vector<Entry>;

  // A rule is a vertex with the choice of the line that it makes. The key has the ids of its other lines.
  using Rules = std::unordered_map<uint32_t, std::vector<std::pair<int, int>>>;

  static uint32_t KeyOf(std::array<int, 3> ids) {
    std::ranges::sort(ids);
    return (ids[0] + kIdOffset) << 12 | (ids[1] + kIdOffset) << 6 | (ids[2] + kIdOffset);
  }

  PartRecursion(const Part& part, const Rules& rules, const Spectrum& spectrum, Diagrams& diagrams, int& next_leg)
      : part_(part), rules_(rules), diagrams_(diagrams) {
    for (const ParticleSet particles : part.filter.required_in_s_channel) required_ |= particles;
    std::vector<Entries> leaves;
    const auto add_leg = [&](int id) {
      leaves.push_back({{static_cast<int>(diagrams.currents.size())}});
      diagrams.currents.push_back({1U << next_leg++, id});
    };
    if (is_production()) std::ranges::for_each(part.initial, add_leg);
    for (const int id : part.stable) add_leg(AntiparticleOf(id));
    for (const Part& decay : part.decays)
      leaves.push_back(PartRecursion(decay, rules, spectrum, diagrams, next_leg).Decay());
    leaves_ = static_cast<int>(leaves.size());
    if (leaves_ > kMaxParticlesOfPart)
      throw InvalidInput(
          fmt::format("it has {} particles outside decays, and the limit is {}", leaves_, kMaxParticlesOfPart));
    all_ = (1U << leaves_) - 1;
    entries_.resize(all_ + 1);
    for (int leaf = 0; leaf < leaves_; ++leaf) entries_[1U << leaf] = leaves[leaf];
    if (is_production()) root_ = 1U << RootOf(spectrum);
    for (uint32_t set = 1; set <= all_; ++set) {
      if (!std::has_single_bit(set) && (set & root_) == 0) entries_[set] = Combine(set);
    }
  }

  // Returns the currents of the decaying particle, as a leaf of the part before it.
  Entries Decay() const {
    Entries found = entries_[all_];
    std::erase_if(found, [&](const Entry& entry) { return IdOf(entry) != AntiparticleOf(part_.initial[0]); });
    Entries leaf;
    for (const size_t kept : Select(found, leaves_ - 1)) leaf.push_back({found[kept].current});
    return leaf;
  }

  // Joins the root to the currents of all other leaves.
  void Close() {
    Entries wholes;
    std::vector<std::pair<int, int>> cuts;
    for (const Entry& rest : entries_[all_ & ~root_]) {
      for (const Entry& root : entries_[root_]) {
        if (IdOf(root) != AntiparticleOf(IdOf(rest))) continue;
        cuts.emplace_back(root.current, rest.current);
        wholes.push_back(rest);
      }
    }
    for (const size_t kept : Select(wholes, leaves_ - kIncoming)) diagrams_.cuts.push_back(cuts[kept]);
  }

 private:
  bool is_production() const { return part_.initial.size() == kIncoming; }
  int IdOf(const Entry& entry) const { return diagrams_.currents[entry.current].id; }

  // Any leaf would do as the root. One with a mass or a decay saves most, since no other current then depends on its
  // spins. After those come leptons and quarks. Where the quarks mix, their flavours cancel each other, and a last
  // product with a longitudinal polarisation would magnify the rounding of that.
  int RootOf(const Spectrum& spectrum) const {
    int root = 0;
    for (int leaf = 0, best = 0; leaf < leaves_; ++leaf) {
      if (entries_[1U << leaf].empty()) continue;
      const int id = IdOf(entries_[1U << leaf].front());
      int rank = IsLepton(id) ? 2 : IsQuark(id) ? 1 : 0;
      if (spectrum.IsMassive(id) && id != kHiggs) rank = IsFermion(id) ? 4 : spectrum.mixing == 0 ? 3 : 0;
      if (rank > best) root = leaf;
      best = std::max(best, rank);
    }
    return root;
  }

  // Returns the places of the entries that pass the conditions on whole diagrams.
  std::vector<size_t> Select(const Entries& entries, int vertices) const {
    const DiagramFilter& filter = part_.filter;
    std::vector<size_t> kept;
    int lowest = vertices;
    for (size_t i = 0; i < entries.size(); ++i) {
      const auto is_found = [&](ParticleSet required) { return (required & ~entries[i].required_found) == 0; };
      const auto holds = [&](const OrderCondition& order) {
        return order.squared || order.HoldsFor(entries[i].own_order, vertices);
      };
      if ((required_ != 0 && std::ranges::none_of(filter.required_in_s_channel, is_found)) ||
          !std::ranges::all_of(filter.orders, holds))
        continue;
      kept.push_back(i);
      lowest = std::min(lowest, entries[i].own_order);
    }
    if (filter.orders.empty()) std::erase_if(kept, [&](size_t i) { return entries[i].own_order != lowest; });
    return kept;
  }

  // This is the state of Combine.
  struct Target {
    uint32_t set;
    bool amputated;
    Entries entries;
    std::map<std::tuple<int, int, int, ParticleSet>, int> known;
  };

  // Makes the currents of a set of leaves.
  Entries Combine(uint32_t set) {
    Target target{set, is_production() && (set | root_) == all_};
    const auto usable = [&](uint32_t branch) { return !entries_[branch].empty(); };
    // The first branch has the lowest leaf, and the second has the lowest of the rest, so each split comes once.
    const auto for_each_first = [&](uint32_t of, auto visit) {
      const uint32_t lowest = of & -of, others = of & ~lowest;
      for (uint32_t rest = others; rest != 0; rest = (rest - 1) & others) {
        if (usable(of & ~rest)) visit(of & ~rest, rest);
      }
    };
    for_each_first(set, [&](uint32_t first, uint32_t rest) {
      if (usable(rest)) {
        for (const Entry& a : entries_[first]) {
          for (const Entry& b : entries_[rest]) Join({&a, &b}, target);
        }
      }
      for_each_first(rest, [&](uint32_t second, uint32_t third) {
        if (!usable(third)) return;
        for (const Entry& a : entries_[first]) {
          if (IsFermion(IdOf(a))) continue;
          for (const Entry& b : entries_[second]) {
            for (const Entry& c : entries_[third]) Join({&a, &b, &c}, target);
          }
        }
      });
    });
    return std::move(target.entries);
  }

  void Join(std::array<const Entry*, 3> inputs, Target& target) {
    const auto rules =
        rules_.find(KeyOf({IdOf(*inputs[0]), IdOf(*inputs[1]), inputs[2] != nullptr ? IdOf(*inputs[2]) : 0}));
    if (rules == rules_.end()) return;
    for (const auto& [index, made] : rules->second) {
      const Vertex& vertex = diagrams_.vertices[index];
      Diagrams::Branching branching{index, {-1, -1, -1, -1}};
      Diagrams::Current current{0, AntiparticleOf(vertex.lines.at(made)), vertex.qed_order, target.amputated};
      Entry entry{0, vertex.qed_order};
      if (!target.amputated && !PassesFilters(target.set, current.id, entry)) continue;
      for (const Entry* input : std::span(inputs).first(vertex.size() - 1)) {
        int line = 0;
        while (line == made || branching.currents.at(line) >= 0 || vertex.lines.at(line) != IdOf(*input)) ++line;
        branching.currents.at(line) = input->current;
        current.legs |= diagrams_.currents[input->current].legs;
        current.qed_order += diagrams_.currents[input->current].qed_order;
        entry.own_order += input->own_order;
        entry.required_found |= input->required_found;
      }
      entry.current = static_cast<int>(diagrams_.currents.size());
      const auto [known, fresh] = target.known.try_emplace(
          {current.id, current.qed_order, entry.own_order, entry.required_found}, entry.current);
      if (fresh) {
        target.entries.push_back(entry);
        diagrams_.currents.push_back(current);
      }
      diagrams_.currents[known->second].branchings.push_back(branching);
    }
  }

  // Applies the filters to a propagator, and notes in `entry` if it is a required one.
  bool PassesFilters(uint32_t set, int id, Entry& entry) const {
    if (set == all_) return true;  // The decaying particle itself is no inner line of its decay.
    if (id == kColourlessGluon) id = kGluon;
    if ((part_.filter.forbidden & SetOf(id)) != 0) return false;
    const uint32_t incoming = is_production() ? set & kIncomingLeaves : 0;
    if (incoming != 0 && incoming != kIncomingLeaves) return true;
    // In the s channel, the particle is the one that goes towards the final state.
    const ParticleSet particle = SetOf(incoming == 0 ? AntiparticleOf(id) : id);
    entry.required_found |= particle & required_;
    return (part_.filter.forbidden_in_s_channel & particle) == 0;
  }

  const Part& part_;
  const Rules& rules_;
  Diagrams& diagrams_;
  ParticleSet required_ = 0;
  int leaves_ = 0;
  uint32_t all_ = 0;
  uint32_t root_ = 0;             // Only the production has a root.
  std::vector<Entries> entries_;  // Each set of leaves has its currents here.
};

PartRecursion::Rules RulesOf(const std::vector<Vertex>& vertices) {
  PartRecursion::Rules rules;
  for (int index = 0; index < std::ssize(vertices); ++index) {
    const std::array<int, 4>& lines = vertices[index].lines;
    for (int made = 0; made < vertices[index].size(); ++made) {
      if (std::ranges::find(lines, lines.at(made)) != lines.begin() + made) continue;
      const std::array<int, 3> others{lines.at((made + 1) % 4), lines.at((made + 2) % 4), lines.at((made + 3) % 4)};
      rules[PartRecursion::KeyOf(others)].emplace_back(index, made);
    }
  }
  return rules;
}

void KeepOrdersOfTheSquare(Diagrams& diagrams) {
  const auto order_of = [&](std::pair<int, int> cut) {
    return diagrams.currents[cut.first].qed_order + diagrams.currents[cut.second].qed_order;
  };
  std::set<int> orders;
  for (const auto& cut : diagrams.cuts) orders.insert(order_of(cut));
  std::erase_if(diagrams.cuts, [&](std::pair<int, int> cut) {
    return std::ranges::none_of(orders, [&](int other) { return diagrams.KeepsProduct(order_of(cut), other); });
  });
}

// Drops the currents that no diagram has, and notes what the others depend on.
void KeepUsedCurrents(Diagrams& diagrams, const Spectrum& spectrum) {
  std::vector<Diagrams::Current> all = std::move(diagrams.currents);
  diagrams.currents.clear();
  std::vector<int> places(all.size(), -1);
  const auto keep = [&](const auto& self, int index) -> int {
    if (places[index] >= 0) return places[index];
    Diagrams::Current& current = all[index];
    for (Diagrams::Branching& branching : current.branchings) {
      const Vertex& vertex = diagrams.vertices[branching.vertex];
      diagrams.parameters |= ParametersOf(vertex.coupling.constant);
      if (IsQuark(vertex.lines[0]) && SpeciesOf(vertex.lines[2]) == kW) diagrams.parameters |= 1U << kWolfensteinLambda;
      for (int& input : branching.currents) input = input < 0 ? -1 : self(self, input);
    }
    const bool has_width = !current.amputated && !current.branchings.empty() && spectrum.IsMassive(current.id);
    diagrams.parameters |=
        ParametersOf(Constant::Of(has_width ? Constant::kMassTimesWidth : Constant::kMass, current.id));
    diagrams.species |= 1U << SpeciesOf(current.id);
    diagrams.currents.push_back(std::move(current));
    return places[index] = static_cast<int>(diagrams.currents.size()) - 1;
  };
  for (auto& [current, rest] : diagrams.cuts) {
    current = keep(keep, current);
    rest = keep(keep, rest);
  }
}

}  // namespace

bool Diagrams::KeepsProduct(int qed_order, int other) const {
  const int vertices_in_square = 2 * (static_cast<int>(leg_ids.size()) - kIncoming);
  return std::ranges::all_of(squared_orders, [&](const OrderCondition& order) {
    return order.HoldsFor(qed_order + other, vertices_in_square);
  });
}

Diagrams FindDiagrams(const Process& process, const Spectrum& spectrum) {
  Diagrams diagrams{process.LegIds(), VerticesOf(spectrum)};
  std::ranges::copy_if(process.production.filter.orders, std::back_inserter(diagrams.squared_orders),
                       &OrderCondition::squared);
  const PartRecursion::Rules rules = RulesOf(diagrams.vertices);
  int next_leg = 0;
  PartRecursion(process.production, rules, spectrum, diagrams, next_leg).Close();
  KeepOrdersOfTheSquare(diagrams);
  if (diagrams.cuts.empty())
    throw InvalidInput("it has no tree diagram in the Standard Model with these orders and filters");
  KeepUsedCurrents(diagrams, spectrum);
  return diagrams;
}

}  // namespace levee::matrix_element
