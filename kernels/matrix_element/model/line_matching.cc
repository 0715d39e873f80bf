#include "kernels/matrix_element/model/line_matching.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace levee::matrix_element {
namespace {

// The search for one line gives up after this many steps. Eight jets in four decays take a third of them.
constexpr int kMaxSearchSteps = 50'000;
// Of the assignments that conserve charge, this many are asked for their diagrams.
constexpr size_t kMaxCandidates = 64;

int ThirdsOfCharge(int id) {
  const bool upper = SpeciesOf(id) % 2 == 0;
  const int thirds = IsQuark(id) ? (upper ? 2 : -1) : IsLepton(id) ? (upper ? 0 : -3) : SpeciesOf(id) == kW ? 3 : 0;
  return id < 0 ? -thirds : thirds;
}

bool ConservesCharge(const Part& part) {
  int thirds = 0;
  for (const int id : part.initial) thirds -= ThirdsOfCharge(id);
  for (const int id : part.stable) thirds += ThirdsOfCharge(id);
  for (const Part& decay : part.decays) thirds += ThirdsOfCharge(decay.initial[0]);
  return thirds == 0 && std::ranges::all_of(part.decays, ConservesCharge);
}

// Lists the ways to put the particles of an event into the slots of a line's patterns.
class Assignments {
 public:
  struct Assignment {
    const Pattern* pattern;
    std::vector<int> particle_of_slot;
    int score;
  };

  Assignments(const EventParticles& event, const ProcessLine& line) : event_(event) {
    for (const Pattern& pattern : line.patterns) {
      pattern_ = &pattern;
      slots_.clear();
      for (const ParticleSet particles : pattern.initial) slots_.push_back({particles, nullptr});
      AddSlots(pattern);
      if (slots_.size() == event.ids.size()) Fill(0);
    }
    std::ranges::stable_sort(found_, std::greater(), &Assignment::score);
  }

  const std::vector<Assignment>& best_first() const { return found_; }

 private:
  struct Slot {
    ParticleSet particles;
    const Pattern* part;  // This is null for an incoming particle.

    bool operator==(const Slot&) const = default;
  };

  void AddSlots(const Pattern& part) {
    for (const Pattern::Slot& slot : part.final) {
      if (slot.decay >= 0) {
        AddSlots(part.decays[slot.decay]);
      } else {
        slots_.push_back({slot.particles, &part});
      }
    }
  }

  // `taken` has a bit for each particle that has a slot. Returns true if the search of this pattern can stop.
  bool Fill(uint32_t taken) {
    const size_t slot = chosen_.size();
    if (++steps_ > kMaxSearchSteps) return true;
    if (slot == slots_.size()) {
      found_.push_back({pattern_, chosen_, Score()});
      return pattern_->decays.empty();
    }
    // Equal slots of one part take their particles in order.
    int particle = slot < kIncoming ? 0 : kIncoming;
    for (size_t before = 0; before < slot; ++before)
      particle = slots_[before] == slots_[slot] ? chosen_[before] + 1 : particle;
    for (; particle < (slot < kIncoming ? kIncoming : std::ssize(event_.ids)); ++particle) {
      if ((taken >> particle & 1) != 0 || (slots_[slot].particles & SetOf(event_.ids[particle])) == 0) continue;
      chosen_.push_back(particle);
      const bool done = Fill(taken | 1U << particle);
      chosen_.pop_back();
      if (done) return true;
    }
    return false;
  }

  // Two particles should be in the same part if and only if they come from the same resonance. After that, they should
  // be in the order of the line.
  int Score() const {
    const auto resonance = [&](size_t slot) { return event_.resonances >> (4 * chosen_[slot]) & 15; };
    int agreeing = 0, in_order = 0;
    for (size_t a = kIncoming; a < slots_.size(); ++a) {
      for (size_t b = kIncoming; b < a; ++b) {
        agreeing += (resonance(a) == resonance(b)) == (slots_[a].part == slots_[b].part) ? 1 : 0;
        in_order += chosen_[b] < chosen_[a] ? 1 : 0;
      }
    }
    return agreeing * kMaxParticles * kMaxParticles + in_order;
  }

  const EventParticles& event_;
  const Pattern* pattern_ = nullptr;
  std::vector<Slot> slots_;
  std::vector<int> chosen_;
  int steps_ = 0;
  std::vector<Assignment> found_;
};

// A line that cannot be honoured fits by its particles alone, and gives kUnsupported.
LineMatch MatchLine(const EventParticles& event, const ProcessLine& line,
                    const std::function<bool(const Process&)>& has_diagrams) {
  const Assignments assignments(event, line);
  if (!line.unbuilt.empty() && (line.patterns.empty() || !assignments.best_first().empty()))
    return {LineMatch::Outcome::kUnsupported};
  size_t candidates = 0;
  for (const auto& [pattern, particle_of_slot, score] : assignments.best_first()) {
    MatchedProcess matched = ProcessOf(*pattern, event.ids, particle_of_slot);
    if (!ConservesCharge(matched.process.production)) continue;
    if (has_diagrams(matched.process)) return {LineMatch::Outcome::kFound, std::move(matched)};
    if (++candidates == kMaxCandidates) break;
  }
  return {LineMatch::Outcome::kNoLine};
}

}  // namespace

LineMatch MatchEvent(const EventParticles& event, std::span<const ProcessLine> lines,
                     const std::function<bool(const Process&)>& has_diagrams) {
  using enum LineMatch::Outcome;
  if (lines.empty()) {
    std::vector<int> places(event.ids.size());
    std::iota(places.begin(), places.end(), 0);
    MatchedProcess matched =
        ProcessOf({.final = std::vector<Pattern::Slot>(places.size() - kIncoming)}, event.ids, places);
    return {has_diagrams(matched.process) ? kFound : kUnsupported, std::move(matched)};
  }
  std::vector<LineMatch> fitting, with_its_id;
  for (const ProcessLine& line : lines) {
    LineMatch match = MatchLine(event, line, has_diagrams);
    if (match.outcome == kNoLine) continue;
    if (line.id == event.process_id) with_its_id.push_back(match);
    fitting.push_back(std::move(match));
  }
  const std::vector<LineMatch>& left = with_its_id.empty() ? fitting : with_its_id;
  if (std::ranges::count(left, kUnsupported, &LineMatch::outcome) > 0) return {kUnsupported};
  const auto agrees = [&](const LineMatch& match) {
    return match.matched.process.production.Key() == left[0].matched.process.production.Key();
  };
  return !left.empty() && std::ranges::all_of(left, agrees) ? left[0] : LineMatch{kNoLine};
}

}  // namespace levee::matrix_element
