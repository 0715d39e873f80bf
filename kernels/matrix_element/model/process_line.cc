#include "kernels/matrix_element/model/process_line.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/words.h"

namespace levee::matrix_element {
namespace {

constexpr size_t kMaxPatterns = 256;
constexpr size_t kMaxRequiredSets = 16;
constexpr int kMaxRequiredParticles = 4;
constexpr std::string_view kSigns = ">,()/$@|=<^![]{}";

int OnlyIdOf(ParticleSet particles) { return std::countr_zero(particles) - kIdOffset; }

std::optional<int> WholeNumber(std::string_view word) {
  int64_t number = 0;
  if (word.find_first_not_of("+-0123456789") != std::string_view::npos ||
      NumberParser().Parse(word, number) != NumberFault::kNone || number <= -INT32_MAX || number >= INT32_MAX)
    return std::nullopt;
  return static_cast<int>(number);
}

// Cuts a line into words and signs. The signs "$$", "<=", ">=", "==" and "!=" are one token each.
std::vector<std::string> TokensOf(std::string_view text) {
  std::string spaced;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view pair = text.substr(i, 2);
    const bool double_sign = pair == "$$" || pair == "<=" || pair == ">=" || pair == "==" || pair == "!=";
    if (kSigns.find(text[i]) == std::string_view::npos) {
      spaced += text[i];
    } else {
      spaced.append(" ").append(double_sign ? pair : pair.substr(0, 1)).append(" ");
      if (double_sign) ++i;
    }
  }
  std::vector<std::string_view> words;
  spaced = Lowered(spaced);
  SplitWords(spaced, words);
  return {words.begin(), words.end()};
}

// This is a part as the line has it, before its decays are given to its particles.
struct WrittenPart {
  std::vector<ParticleSet> initial, final;
  DiagramFilter filter;
  std::vector<WrittenPart> decays;
};

class LineParser {
 public:
  LineParser(std::string_view text, const Labels& labels, ProcessLine& line)
      : tokens_(TokensOf(text)), labels_(labels), line_(line) {}

  WrittenPart Run() {
    WrittenPart production = Chain(0);
    if (!Peek().empty()) throw InvalidInput(Quoted(Peek()) + " is out of place");
    if (production.initial.size() != kIncoming) throw InvalidInput("two particles must come before the \">\"");
    return production;
  }

 private:
  std::string_view Peek(size_t ahead = 0) const {
    return next_ + ahead < tokens_.size() ? std::string_view(tokens_[next_ + ahead]) : std::string_view();
  }
  std::string_view Take() { return Peek().empty() ? std::string_view() : std::string_view(tokens_[next_++]); }
  bool Accept(std::string_view sign) { return Peek() == sign && !Take().empty(); }

  bool AtOrder() const {
    constexpr std::array<std::string_view, 7> kRelations{"^", "=", "==", "<=", "<", ">=", "!="};
    return std::ranges::count(kRelations, Peek(1)) > 0 || Peek() == "qed" || Peek() == "qcd";
  }
  bool AtParticle() const { return !Peek().empty() && kSigns.find(Peek()[0]) == std::string_view::npos && !AtOrder(); }

  WrittenPart Chain(int depth) {
    if (depth > kMaxParticles) throw InvalidInput("its brackets nest too deeply");
    WrittenPart part = OnePart();
    while (Accept(",")) {
      const bool bracket = Accept("(");
      part.decays.push_back(bracket ? Chain(depth + 1) : OnePart());
      if (bracket && !Accept(")")) throw InvalidInput("a bracket is not closed");
      if (part.decays.back().initial.size() != 1) throw InvalidInput("a decay has one particle before its \">\"");
      while (Accept("@")) line_.id = WholeNumber(Take());
    }
    return part;
  }

  WrittenPart OnePart() {
    WrittenPart part{.initial = Particles()};
    if (!Accept(">")) throw InvalidInput("two particles must come before the \">\"");
    std::vector<std::vector<ParticleSet>> alternatives{Particles()};
    while (Accept("|")) alternatives.push_back(Particles());
    if (Accept(">")) {
      for (const std::vector<ParticleSet>& required : alternatives) Require(required, part.filter);
      alternatives = {Particles()};
    }
    if (alternatives.size() > 1) throw InvalidInput("\"|\" stands only between two \">\"");
    part.final = alternatives[0];
    for (auto* side : {&part.initial, &part.final}) {
      for (ParticleSet& particles : *side) particles &= ~Labels::kAlternatives;
    }
    while (Condition(part.filter)) {
    }
    if (part.final.size() + part.initial.size() < kFewestParticles || part.final.empty())
      throw InvalidInput("it has too few particles");
    if (const size_t size = part.initial.size() + part.final.size(); size > kMaxParticlesOfPart)
      throw InvalidInput(
          fmt::format("it has {} particles outside decays, and the limit is {}", size, kMaxParticlesOfPart));
    return part;
  }

  std::vector<ParticleSet> Particles() {
    std::vector<ParticleSet> particles;
    while (AtParticle()) {
      const std::string_view word = Take();
      // A count before a name, as in 2j, repeats the particle.
      const bool counted = labels_.Find(word) == 0 && word[0] >= '1' && word[0] <= '9' && !WholeNumber(word);
      const ParticleSet found = labels_.Find(word.substr(counted ? 1 : 0));
      if (found == 0)
        throw InvalidInput(Quoted(word) + " is neither the name nor the PDG id of a particle of the Standard Model");
      particles.insert(particles.end(), counted ? word[0] - '0' : 1, found);
      if (!Accept("{")) continue;
      line_.unbuilt = "chosen helicities";
      while (!Peek().empty() && Take() != "}") {
      }
    }
    return particles;
  }

  ParticleSet AnyOfParticles() {
    const std::vector<ParticleSet> particles = Particles();
    if (particles.empty()) throw InvalidInput("a filter names no particle");
    return std::accumulate(particles.begin(), particles.end(), ParticleSet{0}, std::bit_or()) & ~Labels::kAlternatives;
  }

  static void Require(const std::vector<ParticleSet>& required, DiagramFilter& filter) {
    std::vector<ParticleSet> sets{0};
    for (const ParticleSet particles : required) {
      if (!std::has_single_bit(particles) && (particles & Labels::kAlternatives) == 0)
        throw InvalidInput("a label between two \">\" must be defined with \"|\"");
      for (const ParticleSet before : std::exchange(sets, {})) {
        for (ParticleSet rest = particles & ~Labels::kAlternatives; rest != 0; rest &= rest - 1)
          sets.push_back(before | SetOf(OnlyIdOf(rest)));
      }
      if (sets.size() > kMaxRequiredSets) break;
    }
    std::vector<ParticleSet>& all = filter.required_in_s_channel;
    all.insert(all.end(), sets.begin(), sets.end());
    if (required.empty() || std::popcount(sets.back()) < std::ssize(required))
      throw InvalidInput("between two \">\" it must name each required particle once");
    if (all.size() > kMaxRequiredSets ||
        std::popcount(std::accumulate(all.begin(), all.end(), ParticleSet{0}, std::bit_or())) > kMaxRequiredParticles)
      throw InvalidInput(fmt::format("it names more than {} required particles", kMaxRequiredParticles));
  }

  // Returns false unless a filter, an order or a process id comes next.
  bool Condition(DiagramFilter& filter) {
    if (Accept("/")) {
      for (ParticleSet rest = AnyOfParticles(); rest != 0; rest &= rest - 1)
        filter.forbidden |= SetOf(OnlyIdOf(rest)) | SetOf(AntiparticleOf(OnlyIdOf(rest)));
    } else if (Accept("$$")) {
      filter.forbidden_in_s_channel |= AnyOfParticles();
    } else if (Accept("$")) {
      AnyOfParticles();  // This is a cut in the generator, and keeps all diagrams.
    } else if (Accept("@")) {
      line_.id = WholeNumber(Take());
      if (!line_.id) throw InvalidInput("a number must follow \"@\"");
    } else if (Peek() == "[") {
      throw InvalidInput("it asks for loops, and Levee has only tree diagrams");
    } else if (AtOrder()) {
      Order(filter);
    } else {
      return false;
    }
    return true;
  }

  void Order(DiagramFilter& filter) {
    const std::string_view name = Take();
    const bool squared = Accept("^");
    if (squared && !Accept("2")) throw InvalidInput("only \"^2\" may follow the name of an order");
    const std::string_view relation = Take(), number = Take();
    const int bound = WholeNumber(number).value_or(-1);
    const bool weighted = name == "weighted";
    if ((name != "qed" && name != "qcd" && !weighted) || bound < 0 ||
        (relation != "=" && relation != "<=" && relation != "==")) {
      line_.unbuilt =
          "the coupling order " + Quoted(fmt::format("{}{}{}{}", name, squared ? "^2" : "", relation, number));
      return;
    }
    // In MadGraph "=" means "<=", and the weighted order is QCD + 2 QED.
    filter.orders.push_back({weighted        ? 2
                             : name == "qed" ? 1
                                             : 0,
                             name == "qed" ? 0 : 1, squared, relation == "==", bound});
  }

  const std::vector<std::string> tokens_;
  size_t next_ = 0;
  const Labels& labels_;
  ProcessLine& line_;
};

// This is a pattern in the making, with the parent and the written decay that each of its decays came from.
struct Choice {
  Pattern pattern;
  std::vector<std::pair<int, size_t>> taken;
};

// As many decays as there are equal parents apply one each. Otherwise each parent may take any of them.
bool SharesDecaysRightly(const Choice& choice, const WrittenPart& part) {
  return std::ranges::all_of(choice.taken, [&](const std::pair<int, size_t>& one) {
    const auto parents = std::ranges::count(choice.taken, one.first, &std::pair<int, size_t>::first);
    const auto decays = std::ranges::count_if(
        part.decays, [&](const WrittenPart& decay) { return (decay.initial[0] & SetOf(one.first)) != 0; });
    return parents != decays || std::ranges::count(choice.taken, one) == 1;
  });
}

std::vector<Pattern> PatternsOf(const WrittenPart& part) {
  std::vector<std::vector<Pattern>> decays;
  ParticleSet decaying = 0;
  for (const WrittenPart& decay : part.decays) {
    if (std::ranges::none_of(part.final, [&](ParticleSet particles) { return (particles & decay.initial[0]) != 0; }))
      throw InvalidInput(
          "a decay is not that of a final particle before it; a decay of a decay needs brackets around both");
    decays.push_back(PatternsOf(decay));
    decaying |= decay.initial[0];
  }
  std::vector<Choice> choices{{{.initial = part.initial, .filter = part.filter}}};
  for (const ParticleSet particles : part.final) {
    for (const Choice& before : std::exchange(choices, {})) {
      if ((particles & ~decaying) != 0) choices.emplace_back(before).pattern.final.push_back({particles & ~decaying});
      for (size_t decay = 0; decay < decays.size(); ++decay) {
        for (ParticleSet rest = particles & part.decays[decay].initial[0]; rest != 0; rest &= rest - 1) {
          for (const Pattern& products : decays[decay]) {
            if (choices.size() >= kMaxPatterns)
              throw InvalidInput(fmt::format("its decays can be combined in more than {} ways", kMaxPatterns));
            Choice& choice = choices.emplace_back(before);
            choice.pattern.final.push_back({SetOf(OnlyIdOf(rest)), static_cast<int>(choice.taken.size())});
            choice.pattern.decays.emplace_back(products).initial = {SetOf(OnlyIdOf(rest))};
            choice.taken.emplace_back(OnlyIdOf(rest), decay);
          }
        }
      }
    }
  }
  std::vector<Pattern> patterns;
  for (Choice& choice : choices) {
    if (SharesDecaysRightly(choice, part)) patterns.push_back(std::move(choice.pattern));
  }
  return patterns;
}

// This is a part with the particles of its stable legs, and of those of its decays.
struct PlacedPart {
  Part part;
  std::vector<int> particles;
};

PlacedPart Place(const Pattern& pattern, std::span<const int> ids, std::span<const int>& particle_of_slot) {
  PlacedPart placed{{.filter = pattern.filter}};
  std::vector<PlacedPart> decays;
  for (const Pattern::Slot& slot : pattern.final) {
    if (slot.decay >= 0) {
      decays.push_back(Place(pattern.decays[slot.decay], ids, particle_of_slot));
      decays.back().part.initial = {OnlyIdOf(slot.particles)};
    } else {
      placed.particles.push_back(particle_of_slot.front());
      particle_of_slot = particle_of_slot.subspan(1);
    }
  }
  std::ranges::sort(placed.particles, {}, [&](int particle) { return std::pair(ids[particle], particle); });
  for (const int particle : placed.particles) placed.part.stable.push_back(ids[particle]);
  std::ranges::sort(decays, {}, [](const PlacedPart& decay) { return std::pair(decay.part.Key(), decay.particles); });
  for (PlacedPart& decay : decays) {
    placed.particles.insert(placed.particles.end(), decay.particles.begin(), decay.particles.end());
    placed.part.decays.push_back(std::move(decay.part));
  }
  return placed;
}

MatchedProcess ProcessAsListed(const Pattern& pattern) {
  std::vector<ParticleSet> slots = pattern.initial;
  pattern.AppendStable(slots);
  if (!std::ranges::all_of(slots, [](ParticleSet particles) { return std::has_single_bit(particles); }))
    throw InvalidInput("a label stands for several particles; name one of them, or give each event its own ids");
  std::vector<int> ids(slots.size()), places(slots.size());
  std::ranges::transform(slots, ids.begin(), OnlyIdOf);
  if (const std::string why = WhyRefused(ids); !why.empty()) throw InvalidInput(why);
  std::iota(places.begin(), places.end(), 0);
  return ProcessOf(pattern, ids, places);
}

// A plain list, with spaces or commas, gets its ">" after the second particle.
std::string WithArrow(std::string_view text) {
  if (text.find('>') != std::string_view::npos) return std::string(text);
  std::string spaced(text), line;
  std::ranges::replace(spaced, ',', ' ');
  std::vector<std::string_view> words;
  SplitWords(spaced, words);
  for (size_t i = 0; i < words.size(); ++i) line.append(i == kIncoming ? " > " : " ").append(words[i]);
  return line;
}

}  // namespace

Labels::Labels(bool five_flavours) {
  ParticleSet partons = SetOf(kGluon);
  for (int quark = 1; quark <= (five_flavours ? kBottom : kCharm); ++quark) partons |= SetOf(quark) | SetOf(-quark);
  sets = {{"p", partons},
          {"j", partons},
          {"l+", SetOf(-kElectron) | SetOf(-kMuon)},
          {"l-", SetOf(kElectron) | SetOf(kMuon)},
          {"vl", SetOf(kElectron + 1) | SetOf(kMuon + 1) | SetOf(kTau + 1)},
          {"vl~", SetOf(-kElectron - 1) | SetOf(-kMuon - 1) | SetOf(-kTau - 1)}};
  for (int id = -kW; id < kSpeciesLimit; ++id) sets["all"] |= IsParticle(id) ? SetOf(id) : 0;
}

ParticleSet Labels::Find(std::string_view word) const {
  if (const int id = WholeNumber(word).value_or(IdOfName(word)); IsParticle(id)) return SetOf(id);
  const auto label = sets.find(word);
  return label == sets.end() || label->second == kAlternatives ? 0 : label->second;
}

void Pattern::AppendStable(std::vector<ParticleSet>& particles) const {
  for (const Slot& slot : final) {
    if (slot.decay >= 0) {
      decays[slot.decay].AppendStable(particles);
    } else {
      particles.push_back(slot.particles);
    }
  }
}

ProcessLine ParseProcessLine(std::string_view text, const Labels& labels) {
  if (text.size() > kMaxLineBytes) throw InvalidInput(fmt::format("it is longer than {} bytes", kMaxLineBytes));
  ProcessLine line;
  const WrittenPart production = LineParser(text, labels, line).Run();
  const auto has_square = [](const auto& self, const WrittenPart& part) -> bool {
    return std::ranges::any_of(part.filter.orders, &OrderCondition::squared) ||
           std::ranges::any_of(part.decays, [&](const WrittenPart& decay) { return self(self, decay); });
  };
  if (!production.decays.empty() && has_square(has_square, production))
    line.unbuilt = "a squared order in a decay chain";
  line.patterns = PatternsOf(production);
  return line;
}

MatchedProcess ProcessOf(const Pattern& pattern, std::span<const int> ids, std::span<const int> particle_of_slot) {
  std::vector<int> particles{particle_of_slot[0], particle_of_slot[1]};
  std::ranges::sort(particles, {}, [&](int particle) { return std::pair(ids[particle], particle); });
  particle_of_slot = particle_of_slot.subspan(kIncoming);
  PlacedPart placed = Place(pattern, ids, particle_of_slot);
  placed.part.initial = {ids[particles[0]], ids[particles[1]]};
  particles.insert(particles.end(), placed.particles.begin(), placed.particles.end());
  return {{std::move(placed.part)}, std::move(particles)};
}

MatchedProcess ReadProcess(std::string_view text) try {
  const ProcessLine line = ParseProcessLine(WithArrow(text), Labels());
  if (!line.unbuilt.empty()) throw InvalidInput("it asks for " + line.unbuilt + ", which Levee does not have");
  MatchedProcess first = ProcessAsListed(line.patterns.at(0));
  for (const Pattern& other : std::span(line.patterns).subspan(1)) {
    if (ProcessAsListed(other).process.production.Key() != first.process.production.Key())
      throw InvalidInput("its decays give several processes; keep one decay for each particle");
  }
  return first;
} catch (const InvalidInput& reason) {
  RefuseProcess(text, reason.what());
}

std::vector<int> ParseProcess(std::string_view text) {
  const MatchedProcess matched = ReadProcess(text);
  const std::vector<int> legs = matched.process.LegIds();
  std::vector<int> ids(legs.size());
  for (size_t leg = 0; leg < legs.size(); ++leg) ids[matched.particle_of_leg[leg]] = legs[leg];
  return ids;
}

std::string WhyRefused(std::span<const int> ids) {
  if (ids.size() < kFewestParticles || ids.size() > kMaxParticles)
    return fmt::format("it has {} particles, and a process has {} to {}", ids.size(), kFewestParticles, kMaxParticles);
  const auto foreign = std::ranges::find_if_not(ids, IsParticle);
  return foreign == ids.end() ? "" : fmt::format("the Standard Model has no particle {}", *foreign);
}

void RefuseProcess(std::string_view text, std::string_view reason) {
  throw InvalidInput(fmt::format("the process {} is not supported: {}", Quoted(text), reason));
}

std::string Lowered(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return lowered;
}

}  // namespace levee::matrix_element
