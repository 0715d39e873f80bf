// A current is named by a word: its gluons in colour order, each as the digit of its leg. Where the top line is
// joined to a light one, the letter Q in a word stands for that line, with its column end first.
#include "kernels/matrix_element/plan/planner.h"

#include <algorithm>
#include <bit>
#include <map>
#include <stdexcept>
#include <string>

#include <fmt/core.h>
#include "kernels/matrix_element/plan/colour.h"

namespace levee::matrix_element {
namespace {

using Word = std::string;
using Terms = std::vector<Draft>;

constexpr char kLine = 'Q';
constexpr int kNoBit = 15;  // No spin state has this bit set.

Word Reversed(const Word& word) { return {word.rbegin(), word.rend()}; }
bool HasLine(const Word& word) { return word.find(kLine) != Word::npos; }

// Lists the orderings so that words with a common end follow each other, and share their fermion currents.
std::vector<Word> Orderings(Word letters) {
  std::sort(letters.begin(), letters.end());
  std::vector<Word> words;
  do {
    words.push_back(Reversed(letters));
  } while (std::next_permutation(letters.begin(), letters.end()));
  return words;
}

// Returns the trace of the root with the nested commutator [[w0, w1], w2]...
ColourFactor Commutators(char root, const Word& word) {
  ColourFactor terms{{1, word.substr(0, 1)}};
  for (const char gluon : word.substr(1)) {
    ColourFactor longer;
    for (const ColourTerm& term : terms) {
      longer.push_back({term.coefficient, term.ring + gluon});
      longer.push_back({-term.coefficient, gluon + term.ring});
    }
    terms = std::move(longer);
  }
  for (ColourTerm& term : terms) term.ring += root;
  return terms;
}

class Planner {
 public:
  explicit Planner(const Shape& shape)
      : shape_(shape), program_(shape.particles()), light_leg_(shape.top ? 2 : 0), w_leg_(light_leg_ + 2) {
    for (int leg = shape.particles() - shape.gluons; leg < shape.particles(); ++leg)
      gluons_ += static_cast<char>('0' + leg);
  }

  Program Run() {
    double scale = 1;
    if (shape_.leptons) {
      PlanLeptons();
    } else {
      scale = shape_.top ? PlanTopLine() : shape_.light ? PlanLightLine() : PlanGluons();
      scale *= SumOverColours();
    }
    Program program = program_.Finish();
    program.plan.states = (shape_.w ? 3 : 1) << state_bits();
    if (program.plan.states > kMaxStates) throw std::logic_error("a plan has more states than the kernels take");
    program.plan.strong_vertices = shape_.leptons ? 0 : shape_.particles() - 2 - shape_.w;
    program.plan.constants = Constant(scale);
    return program;
  }

 private:
  enum class Part { kReal, kImaginary };
  enum class End { kColumn, kRow };

  struct Current {
    Operand value;
    int sign = 1;
  };

  // The low bits of a state are those of the gluons; then come the top's spin, the light line's hand, and the W.
  int top_bit() const { return shape_.gluons; }
  int hand_bit() const { return shape_.top && shape_.light && !shape_.w ? top_bit() + 1 : kNoBit; }
  int state_bits() const {
    if (!shape_.top && !shape_.light) return std::max(shape_.gluons - 1, 0);
    return shape_.gluons + shape_.top + (hand_bit() != kNoBit);
  }

  uint32_t LegsOf(const Word& word) const {
    uint32_t legs = 0;
    for (const char letter : word) legs |= letter == kLine ? (shape_.w ? 7U : 3U) << light_leg_ : 1U << (letter - '0');
    return legs;
  }

  Operand Fixed(Op op, uint32_t legs, int slots, int sign = 1) {
    const auto [entry, fresh] = fixed_.try_emplace({op, legs});
    if (fresh) {
      entry->second = program_.NewFixed(slots);
      program_.ForPoint({op, {entry->second, Number(static_cast<int>(legs))}, static_cast<double>(sign)});
    }
    return entry->second;
  }

  // The momentum is summed over the side with fewer legs, where less cancels.
  Operand Pole(Op op, uint32_t legs) {
    const int slots = op == Op::kMasslessPole ? 5 : 6;
    const uint32_t others = ((1U << shape_.particles()) - 1) & ~legs;
    return std::popcount(others) < std::popcount(legs) ? Fixed(op, others, slots, -1) : Fixed(op, legs, slots);
  }

  Operand MomentumOf(const Word& word) {
    const uint32_t legs = LegsOf(word);
    return std::has_single_bit(legs) ? Fixed(Op::kMomentum, legs, 4) : Pole(Op::kMasslessPole, legs);
  }

  // Emits the terms, and then the step that takes their sum and makes a new value.
  Operand Emit(const Terms& terms, Op op, Operand from, int number = 0, double weight = 1) {
    for (const Draft& term : terms) program_.ForState(term);
    const Operand value = program_.NewValue(op == Op::kTop || op == Op::kTopSpinor ? 8 : 4);
    program_.ForState({op, {value, from, Number(number)}, weight});
    return value;
  }

  template <class Make>
  Operand Once(const std::string& name, Make make) {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    const Operand value = make();
    return values_[name] = value;
  }

  static std::string NameOf(Part part) { return part == Part::kReal ? "re " : "im "; }

  // A word with the light line has a complex current. Vertices are linear in it, so its parts go their own ways.
  Current Gluon(const Word& word, Part part = Part::kReal) {
    if (!HasLine(word)) {
      part = Part::kReal;
      if (Reversed(word) < word) return {Gluon(Reversed(word)).value, word.size() % 2 == 0 ? -1 : 1};
    }
    return {Once("gluon " + NameOf(part) + word, [&] {
      if (word.size() > 1 || HasLine(word)) return Emit(GluonTerms(word, part), Op::kGluon, MomentumOf(word));
      return Emit({}, Op::kPolarisation, Fixed(Op::kAngles, word[0] - '0', 6), word[0] - gluons_[0]);
    })};
  }

  Terms GluonTerms(const Word& word, Part part) {
    Terms terms;
    for (size_t i = 1; i < word.size(); ++i) {
      const Word head = word.substr(0, i), tail = word.substr(i);
      const Current a = Gluon(head, part), b = Gluon(tail, part);
      terms.push_back(
          {Op::kThreeGluons, {a.value, b.value, MomentumOf(head), MomentumOf(tail)}, 1.0 * a.sign * b.sign});
      for (size_t j = 1; j < tail.size(); ++j) {
        const Current middle = Gluon(tail.substr(0, j), part), c = Gluon(tail.substr(j), part);
        terms.push_back({Op::kFourGluons, {a.value, middle.value, c.value}, 1.0 * a.sign * middle.sign * c.sign});
      }
    }
    if (const size_t at = word.find(kLine); at != Word::npos)
      AddLine(terms, word.substr(at + 1), word.substr(0, at), part);
    return terms;
  }

  // Adds the light line, with these gluons before and after the vertex from which a gluon leaves it.
  void AddLine(Terms& terms, const Word& before, const Word& after, Part part) {
    for (int w_before = 0; w_before <= shape_.w; ++w_before) {
      const Operand row = Light(End::kRow, Reversed(before), w_before == 1);
      const Operand column = Light(End::kColumn, after, shape_.w && w_before == 0);
      terms.push_back({part == Part::kReal ? Op::kLineReal : Op::kLineImaginary, {row, column, Number(hand_bit())}});
    }
  }

  // Plans the colourless part of the gluon between the two lines. `word` has the gluons of the light one.
  Operand Singlet(const Word& word, Part part) {
    return Once("singlet " + NameOf(part) + word, [&] {
      Terms terms;
      for (size_t i = 0; i <= word.size(); ++i) AddLine(terms, word.substr(0, i), word.substr(i), part);
      return Emit(terms, Op::kGluon, MomentumOf(word + kLine));
    });
  }

  int LegOf(End end) const { return light_leg_ + (end == End::kRow); }

  // Plans a left-handed spinor, or at the row end, its conjugate. The word starts with the gluon furthest from that
  // end.
  Operand Light(End end, const Word& word, bool with_w) {
    return Once(fmt::format("light {}{}{}", LegOf(end), with_w ? " w " : " ", word), [&] {
      if (word.empty() && !with_w) return Emit({}, Op::kCopySpinor, Fixed(Op::kLeftSpinor, LegOf(end), 4));
      const uint32_t legs = 1U << LegOf(end) | LegsOf(word) | (with_w ? 1U << w_leg_ : 0);
      return Emit(LightTerms(end, word, with_w), Op::kLight, Pole(Op::kMasslessPole, legs), 0,
                  end == End::kRow ? 1 : -1);
    });
  }

  Terms LightTerms(End end, const Word& word, bool with_w) {
    Terms terms;
    for (size_t i = 1; i <= word.size(); ++i) {
      const Current gluon = Gluon(end == End::kRow ? Reversed(word.substr(0, i)) : word.substr(0, i));
      terms.push_back({Op::kLightVertex, {gluon.value, Light(end, word.substr(i), with_w)}, 1.0 * gluon.sign});
    }
    if (with_w) {
      const Operand w =
          Once("w", [&] { return Emit({}, Op::kPolarisationW, Fixed(Op::kAngles, w_leg_, 6), state_bits()); });
      terms.push_back({Op::kLightVertex, {w, Light(end, word, false)}});
    }
    return terms;
  }

  // `singlet` is empty, or Q and the gluons of a light line that is joined on without colour.
  Operand Top(const Word& word, const Word& singlet) {
    return Once("top " + word + " " + singlet, [&] {
      if (word.empty() && singlet.empty()) return Emit({}, Op::kTopSpinor, Fixed(Op::kHalfAngles, 0, 6), top_bit());
      return Emit(TopTerms(word, singlet), Op::kTop, Pole(Op::kTopPole, 1U | LegsOf(word + singlet)));
    });
  }

  Terms TopTerms(const Word& word, const Word& singlet) {
    Terms terms;
    for (size_t i = 1; i <= word.size(); ++i) {
      const Word head = word.substr(0, i);
      const Operand spinor = Top(word.substr(i), singlet);
      const Current gluon = Gluon(head);
      terms.push_back({Op::kTopVertex, {gluon.value, spinor}, 1.0 * gluon.sign});
      if (HasLine(head)) terms.push_back({Op::kTopVertex, {Gluon(head, Part::kImaginary).value, spinor, Number(1)}});
    }
    if (!singlet.empty()) {
      terms.push_back({Op::kTopVertex, {Singlet(singlet.substr(1), Part::kReal), Top(word, "")}});
      terms.push_back({Op::kTopVertex, {Singlet(singlet.substr(1), Part::kImaginary), Top(word, ""), Number(1)}});
    }
    return terms;
  }

  void AddAmplitude(Operand amplitude, ColourFactor colour) {
    amplitudes_.push_back(amplitude);
    colours_.push_back(std::move(colour));
  }

  // These three return what their amplitudes and colour factors leave out of the square.
  double PlanTopLine() {
    const Operand row = Fixed(Op::kHalfAngles, 1, 6, -1);
    for (const Word& word : Orderings(shape_.light ? gluons_ + kLine : gluons_)) {
      // The gluon between two lines is (3 times an exchange of colours, less the singlet) / 6.
      AddAmplitude(Emit(TopTerms(word, ""), Op::kCloseTop, row), {{shape_.light ? 3 : 1, "T" + word}});
      if (const size_t at = word.find(kLine); at != Word::npos) {
        AddAmplitude(Emit(TopTerms(word.substr(0, at), word.substr(at)), Op::kCloseTop, row),
                     {{-1, "T" + word.substr(0, at), word.substr(at)}});
      }
    }
    return shape_.light ? 1.0 / 36 : 1;
  }

  double PlanLightLine() {
    const Operand row = Fixed(Op::kLeftSpinor, LegOf(End::kRow), 4);
    for (const Word& word : Orderings(gluons_)) {
      AddAmplitude(Emit(LightTerms(End::kColumn, word, shape_.w), Op::kCloseLight, row), {{1, kLine + word}});
    }
    return shape_.w ? 1 : 2;  // Without a W, the right-handed line adds as much again.
  }

  // A gluon current is a sum of nested commutators, for which the orderings that start with one gluon suffice.
  double PlanGluons() {
    const Operand root = Fixed(Op::kAngles, gluons_.back() - '0', 6);
    for (const Word& rest : Orderings(gluons_.substr(1, gluons_.size() - 2))) {
      const Word word = gluons_[0] + Reversed(rest);
      AddAmplitude(Emit(GluonTerms(word, Part::kReal), Op::kCloseGluon, root), Commutators(gluons_.back(), word));
    }
    return 4;  // A component of a matrix is twice its trace with the generator.
  }

  void PlanLeptons() {
    // Slots are given in turn, so each line's two spinors lie together.
    std::array<Operand, 4> spinors;
    for (uint32_t leg = 0; leg < spinors.size(); ++leg) spinors.at(leg) = Fixed(Op::kLeftSpinor, leg, 4);
    program_.ForState({Op::kLeptons, {spinors[0], spinors[2], Pole(Op::kMasslessPole, 3), Pole(Op::kZPole, 3)}});
  }

  double SumOverColours() {
    const ColourMatrix matrix = ColourMatrixOf(colours_, shape_.top || shape_.light);
    for (size_t row = 0; row < amplitudes_.size(); ++row) {
      for (size_t column = 0; column <= row; ++column) {
        const int64_t entry = matrix.rows[row][column] * (column < row ? 2 : 1);
        if (entry != 0) program_.ForState({Op::kColour, {amplitudes_[column]}, static_cast<double>(entry)});
      }
      program_.ForState({Op::kSquare, {amplitudes_[row]}});
    }
    return matrix.scale;
  }

  Shape shape_;
  ProgramBuilder program_;
  int light_leg_;
  int w_leg_;
  Word gluons_;
  std::map<std::pair<Op, uint32_t>, Operand> fixed_;
  std::map<std::string, Operand> values_;
  std::vector<Operand> amplitudes_;
  std::vector<ColourFactor> colours_;
};

}  // namespace

Program PlanRecursion(const Shape& shape) { return Planner(shape).Run(); }

}  // namespace levee::matrix_element
