// With a factor i taken out of each vertex and put into each propagator, all couplings but two of the CKM matrix are
// real.
//
// A row spinor r is kept as the column epsilon r^T of each half. It then meets vertices and propagators as a column
// spinor does, with the couplings of the halves exchanged and the momentum reversed.
#include "kernels/matrix_element/plan/planner.h"

#include <algorithm>
#include <bit>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "kernels/matrix_element/plan/colour.h"
#include "kernels/matrix_element/plan/plan_builder.h"

namespace levee::matrix_element {
namespace {

using Operand = Plan::Operand;
enum Half { kLeft, kRight };

// A variant is a current for one choice of its massless fermions' helicities and one colour flow.
struct Variant {
  uint32_t right_handed = 0;  // This mask has a bit for each leg whose spinor is a right half.
  ColourFlow flow;
  Operand value = 0;
  int sign = 1;
};

class Planner {
 public:
  Planner(const Diagrams& diagrams, const Spectrum& spectrum) : diagrams_(diagrams), spectrum_(spectrum) {
    Plan& plan = builder_.plan();
    plan.legs = static_cast<int>(diagrams.leg_ids.size());
    builder_.IndexOf({1});  // A step that needs no weight has the index 0.
    one_ = builder_.Add({.op = StepOp::kOne, .parts = 1, .wide = false});
    // The spins of the root come first, and then those of fermions, since amplitudes share most between their states.
    const uint32_t root = diagrams.currents[diagrams.cuts.front().first].legs;
    for (int turn = 0; turn < 3; ++turn) {
      for (int leg = 0; leg < plan.legs; ++leg) {
        const int id = diagrams.leg_ids[leg];
        if (IsFermion(id)) fermions_ |= 1U << leg;
        if (id == kGluon) gluons_ |= 1U << leg;
        const int own_turn = (root >> leg & 1) != 0 ? 0 : IsFermion(id) ? 1 : 2;
        if (own_turn != turn || id == kHiggs || (IsFermion(id) && !spectrum.IsMassive(id))) continue;
        if (turn == 0) ++plan.root_spins;
        spin_of_leg_.at(leg) = 1U << plan.spin_states.size();
        plan.spin_states.push_back(SpinStatesOf(id));
      }
    }
  }

  Plan Run(int divisor) {
    for (const Diagrams::Current& current : diagrams_.currents)
      variants_.push_back(current.branchings.empty() ? External(current) : Internal(current));
    for (const auto& [current, rest] : diagrams_.cuts) Close(current, rest);
    const std::vector<Operand> amplitudes = SumOverColours();
    return builder_.Finish(amplitudes, squares_, divisor);
  }

 private:
  using Inputs = std::array<const Variant*, 4>;  // Each line of a vertex has its input here, but for the one it makes.
  using Drafts = std::map<std::pair<uint32_t, ColourFlow>, Plan::Step>;

  uint16_t WeightOf(Constant::Kind kind, int id) { return builder_.IndexOf({1, Constant::Of(kind, id)}); }

  std::vector<Variant> External(const Diagrams::Current& current) {
    const int leg = std::countr_zero(current.legs), id = current.id;
    ColourFlow flow;
    if (id == kGluon || (IsQuark(id) && id > 0)) flow.head = leg;
    if (id == kGluon || (IsQuark(id) && id < 0)) flow.tail = leg;
    if (id == kHiggs) return {{0, flow, one_}};
    Plan::Step step{.op = StepOp::kPolarisation,
                    .parts = 1,
                    .legs = static_cast<uint16_t>(current.legs),
                    .spins = spin_of_leg_.at(leg)};
    if (IsFermion(id) && !spectrum_.IsMassive(id)) {
      step.op = StepOp::kMasslessSpinor;
      const Operand left = builder_.Add(step);
      step.parts = 1 << kRight;
      return {{0, flow, left}, {current.legs, flow, builder_.Add(step)}};
    }
    if (spectrum_.IsMassive(id))
      step.weights[0] = WeightOf(IsFermion(id) ? Constant::kMass : Constant::kInverseMass, id);
    if (IsFermion(id)) {
      step.op = StepOp::kMassiveSpinor;
      step.parts = 3;
      step.negated = diagrams_.leg_ids[leg] < 0;
    }
    return {{0, flow, builder_.Add(step)}};
  }

  // Returns the value with the momentum of a current, and with its denominator unless it is an external particle.
  Operand PoleOf(const Diagrams::Current& current) {
    const bool external = std::has_single_bit(current.legs), massive = !external && spectrum_.IsMassive(current.id);
    const auto [entry, fresh] = poles_.try_emplace({current.legs, massive ? SpeciesOf(current.id) : 0});
    if (!fresh) return entry->second;
    Plan::Step step{.op = external ? StepOp::kLeg : StepOp::kMasslessPole,
                    .parts = static_cast<uint8_t>(external ? 1 : 3),
                    .legs = static_cast<uint16_t>(current.legs)};
    // The momentum is summed over the side with fewer legs, where less cancels.
    if (const int legs = builder_.plan().legs; 2 * std::popcount(current.legs) > legs) {
      step.legs ^= (1U << legs) - 1;
      step.negated = true;
    }
    if (massive) {
      step.op = StepOp::kMassivePole;
      step.weights = {WeightOf(Constant::kMass, current.id), WeightOf(Constant::kMassTimesWidth, current.id)};
    }
    return entry->second = builder_.Add(step);
  }

  std::vector<Variant> Internal(const Diagrams::Current& current) {
    Drafts drafts;
    for (const Diagrams::Branching& branching : current.branchings) {
      Inputs inputs{};
      ForEachChoice(current, branching, 0, inputs, drafts);
    }
    std::vector<Variant> variants;
    for (auto& [key, step] : drafts) {
      if (step.parts == 0) continue;
      step.wide = current.id != kHiggs;
      if (!current.amputated) AddPropagator(current, step);
      variants.push_back({key.first, key.second, builder_.Add(std::move(step))});
      // A current of n gluons in the reverse order is the same but for the sign (-1)^(n - 1).
      if (HasOnlyGluons(current))
        variants.push_back(
            {0, key.second.Reversed(), variants.back().value, std::popcount(current.legs) % 2 == 0 ? -1 : 1});
    }
    return variants;
  }

  bool HasOnlyGluons(const Diagrams::Current& current) const { return (current.legs & ~gluons_) == 0; }

  bool IsOfGluons(const Diagrams::Branching& branching, int line) const {
    return HasOnlyGluons(diagrams_.currents[branching.currents.at(line)]);
  }

  void AddPropagator(const Diagrams::Current& current, Plan::Step& step) {
    const bool massive = spectrum_.IsMassive(current.id);
    step.pole = PoleOf(current);
    if (current.id == kHiggs) {
      step.op = StepOp::kScalar;
    } else if (IsFermion(current.id)) {
      step.op = massive ? StepOp::kMassiveFermion : StepOp::kMasslessFermion;
      step.negated = current.id < 0;
      step.parts = massive ? 3 : (step.parts >> 1 | step.parts << 1) & 3;
      if (massive) step.weights[0] = WeightOf(Constant::kMass, current.id);
    } else {
      step.op = massive ? StepOp::kMassiveVector : StepOp::kMasslessVector;
      if (massive) step.parts = 3;
      if (massive) step.weights[0] = WeightOf(Constant::kInverseMassSquared, current.id);
    }
  }

  // Returns the sign of the permutation that sorts the fermions of the first legs, followed by those of the second.
  int FermionSign(uint32_t first, uint32_t second) const {
    int exchanges = 0;
    for (uint32_t rest = second & fermions_; rest != 0; rest &= rest - 1)
      exchanges += std::popcount((first & fermions_) >> std::countr_zero(rest));
    return exchanges % 2 == 0 ? 1 : -1;
  }

  // Goes through the variants of the inputs from `line` on, and adds the vertex for each choice of them.
  void ForEachChoice(const Diagrams::Current& current, const Diagrams::Branching& branching, int line, Inputs& inputs,
                     Drafts& drafts) {
    if (line == diagrams_.vertices[branching.vertex].size()) return AddVertex(current, branching, inputs, drafts);
    if (branching.currents.at(line) < 0) return ForEachChoice(current, branching, line + 1, inputs, drafts);
    for (const Variant& variant : variants_[branching.currents.at(line)]) {
      inputs.at(line) = &variant;
      ForEachChoice(current, branching, line + 1, inputs, drafts);
    }
  }

  void AddVertex(const Diagrams::Current& current, const Diagrams::Branching& branching, const Inputs& inputs,
                 Drafts& drafts) {
    const Vertex& vertex = diagrams_.vertices[branching.vertex];
    const int made = static_cast<int>(std::ranges::find(inputs, nullptr) - inputs.begin());
    // The lines of the inputs are listed as the Lorentz structure takes them.
    std::array<int, 3> lines{};
    uint32_t legs = 0, right_handed = 0;
    double factor = 1;
    for (int line = 0, count = 0; line < vertex.size(); ++line) {
      if (line == made) continue;
      const uint32_t more = diagrams_.currents[branching.currents.at(line)].legs;
      factor *= FermionSign(legs, more) * inputs.at(line)->sign;
      legs |= more;
      right_handed |= inputs.at(line)->right_handed;
      lines.at(count++) = line;
    }
    const auto add_bosons = [&](const ColourFlow& flow) {
      if (HasOnlyGluons(current) && flow.head > flow.tail) return;
      AddBosonTerms(drafts[{right_handed, flow}], branching, made, inputs, lines, factor);
    };
    const auto flow_of = [&](int i) { return i < vertex.size() - 1 ? inputs.at(lines.at(i))->flow : ColourFlow(); };
    if (IsFermion(vertex.lines[0])) {
      // Two quarks make half of a U(3) gluon, and minus a sixth of a colourless one.
      if (made == 2) factor *= current.id == kGluon ? 0.5 : current.id == kColourlessGluon ? -1.0 / 6 : 1;
      const ColourFlow flow = current.id == kGluon ? flow_of(0).Beside(flow_of(1))
                              : made == 0          ? flow_of(1) * flow_of(0)
                                                   : flow_of(0) * flow_of(1);
      AddFermionTerms(drafts[{right_handed, flow}], vertex, made, inputs, factor);
    } else if (current.id == kGluon) {
      do {
        add_bosons(flow_of(0) * flow_of(1) * flow_of(2));
      } while (std::next_permutation(lines.begin(), lines.begin() + vertex.size() - 1));
    } else {
      if (vertex.structure == Vertex::Structure::kThreeVectors) lines = {(made + 1) % 3, (made + 2) % 3};
      if (vertex.structure == Vertex::Structure::kFourVectors) lines = {made ^ 2, made ^ 1, made ^ 3};
      add_bosons(flow_of(0) * flow_of(1) * flow_of(2));
    }
  }

  bool Has(const Variant& variant, int part) { return (builder_.StepOf(variant.value).parts >> part & 1) != 0; }

  // Calls visit(operand, phase) for the real and for the imaginary part of a vector, as far as it has them.
  template <class Visit>
  void ForEachPart(const Variant& vector, Visit visit) {
    for (int part = 0; part < 2; ++part) {
      if (Has(vector, part)) visit(vector.value + part, part);
    }
  }

  // Adds a real vector, times i to the power `phase`, to a complex one.
  void AddRealVector(Plan::Step& step, TermOp op, Weight weight, std::initializer_list<Operand> operands, int phase) {
    builder_.AddTerm(step, phase % 2, op, weight, operands, phase & 2);
  }
  // Adds a term that takes the real part of a product. Its imaginary part is the real part of -i times it.
  void AddComplexVector(Plan::Step& step, TermOp op, Weight weight, std::initializer_list<Operand> operands,
                        int phase) {
    builder_.AddTerm(step, 0, op, weight, operands, phase);
    builder_.AddTerm(step, 1, op, weight, operands, phase + 3);
  }

  void AddBosonTerms(Plan::Step& step, const Diagrams::Branching& branching, int made, const Inputs& inputs,
                     const std::array<int, 3>& lines, double factor) {
    const Vertex& vertex = diagrams_.vertices[branching.vertex];
    const Weight weight{factor * vertex.coupling.factor, vertex.coupling.constant};
    const Variant &first = *inputs.at(lines[0]), &second = *inputs.at(lines[1]);
    const Operand third = vertex.size() == 4 ? inputs.at(lines[2])->value : one_;
    if (vertex.structure == Vertex::Structure::kScalars)
      return builder_.AddTerm(step, 0, TermOp::kNumbers, weight, {first.value, second.value, third});
    const auto momentum = [&](int i) { return PoleOf(diagrams_.currents[branching.currents.at(lines.at(i))]); };
    ForEachPart(first, [&](Operand a, int a_phase) {
      if (vertex.structure == Vertex::Structure::kVectorsScalars && made < 2) {
        if (second.value == one_ && third == one_) return AddRealVector(step, TermOp::kVector, weight, {a}, a_phase);
        return AddComplexVector(step, TermOp::kScaledVector, weight, {a, second.value, third}, a_phase);
      }
      ForEachPart(second, [&](Operand b, int b_phase) {
        const int phase = a_phase + b_phase;
        if (vertex.structure == Vertex::Structure::kVectorsScalars) {
          builder_.AddTerm(step, 0, TermOp::kScaledDot, weight, {a, b, third}, phase);
        } else if (vertex.structure == Vertex::Structure::kThreeVectors) {
          AddRealVector(step, TermOp::kThreeVectors, weight, {a, b, momentum(0), momentum(1)}, phase);
          // Currents of gluons alone are conserved, which saves two products.
          if (IsOfGluons(branching, lines[0]) && IsOfGluons(branching, lines[1]))
            step.terms[0].back().op = TermOp::kThreeGluons;
        } else {
          ForEachPart(*inputs.at(lines[2]), [&](Operand c, int c_phase) {
            AddRealVector(step, TermOp::kFourVectors, weight, {a, b, c}, phase + c_phase);
          });
        }
      });
    });
  }

  void AddFermionTerms(Plan::Step& step, const Vertex& vertex, int made, const Inputs& inputs, double factor) {
    const Variant *row = inputs[0], *column = inputs[1], *boson = inputs[2];
    const auto add = [&](Weight weight, int column_half, int phase) {
      // A vector joins opposite halves, and the Higgs boson joins equal ones.
      const bool scalar = vertex.structure == Vertex::Structure::kFermionsScalar;
      const int row_half = scalar ? column_half : 1 - column_half;
      weight.factor *= factor;
      if (weight.factor == 0 || (row != nullptr && !Has(*row, row_half)) ||
          (column != nullptr && !Has(*column, column_half)))
        return;
      if (made == 2) {
        const Operand a = row->value + row_half, b = column->value + column_half;
        if (scalar) return builder_.AddTerm(step, 0, TermOp::kSpinors, weight, {a, b});
        if (column_half == kLeft) return AddComplexVector(step, TermOp::kLineCurrent, weight, {a, b}, phase);
        return AddComplexVector(step, TermOp::kLineCurrent, weight, {b, a}, phase + 2);
      }
      const int half = made == 0 ? column_half : row_half;
      const Operand spinor = (made == 0 ? column : row)->value + half;
      if (scalar) return builder_.AddTerm(step, half, TermOp::kScaledSpinor, weight, {spinor, boson->value});
      ForEachPart(*boson, [&](Operand vector, int vector_phase) {
        builder_.AddTerm(step, 1 - half, half == kLeft ? TermOp::kSlashLeft : TermOp::kSlashRight, weight,
                         {spinor, vector}, phase + vector_phase);
      });
    };
    add(vertex.coupling, kLeft, 0);
    add(vertex.imaginary, kLeft, 1);
    add(vertex.structure == Vertex::Structure::kFermionsScalar ? vertex.coupling : vertex.right, kRight, 0);
  }

  // Adds the products of two currents to the amplitudes.
  void Close(int first, int second) {
    if (diagrams_.currents[first].id > 0) std::swap(first, second);  // A row spinor comes before a column spinor.
    const Diagrams::Current &one = diagrams_.currents[first], &other = diagrams_.currents[second];
    // The sum over a gluon's colours is twice the trace of two matrices.
    const int factor =
        FermionSign(one.legs, other.legs) * (one.id == kGluon ? 2 : 1) * (one.id == kColourlessGluon ? -6 : 1);
    const int last = builder_.plan().legs - 1;
    for (const Variant& a : variants_[first]) {
      for (const Variant& b : variants_[second]) {
        ColourFlow flow = a.flow * b.flow;
        if (one.id == kGluon) flow.Link(flow.tail, flow.head);
        if (std::popcount(gluons_) > last && flow.Next(last) != 0) continue;
        Plan::Step& step = amplitudes_[{a.right_handed | b.right_handed, one.qed_order + other.qed_order}][flow.links];
        const Weight weight{static_cast<double>(factor * a.sign * b.sign)};
        if (one.id == kHiggs) {
          builder_.AddTerm(step, 0, TermOp::kNumbers, weight, {a.value, b.value, one_});
          continue;
        }
        ForEachPart(a, [&](Operand left, int left_part) {
          ForEachPart(b, [&](Operand right, int right_part) {
            if (!IsFermion(one.id))
              builder_.AddTerm(step, 0, TermOp::kDot, weight, {left, right}, left_part + right_part);
            if (IsFermion(one.id) && left_part == right_part)
              builder_.AddTerm(step, 0, TermOp::kSpinors, weight, {left, right});
          });
        });
      }
    }
  }

  // Returns the amplitudes of a block of the colour basis. One that is zero is kNoOperand.
  std::vector<Operand> AmplitudesOf(const ColourBasis& basis, int block, const std::map<uint64_t, Operand>& by_flow) {
    std::vector<Operand> amplitudes;
    for (int index = 0; index < basis.block_size(); ++index) {
      Plan::Step step{.wide = false};
      for (const auto& [flow, sign] : basis.Member(block, index)) {
        if (const auto found = by_flow.find(flow); found != by_flow.end())
          builder_.AddTerm(step, 0, TermOp::kNumber, {static_cast<double>(sign)}, {found->second});
      }
      amplitudes.push_back(step.parts == 0       ? Plan::kNoOperand
                           : basis.blocks() == 1 ? step.terms[0][0].operands[0]
                                                 : builder_.Add(std::move(step)));
    }
    return amplitudes;
  }

  // Adds the steps for twice the real part of a product of two lists of amplitudes, or for the square of one.
  void AddSquares(const ColourBasis& basis, int block, const std::vector<Operand>& rows,
                  const std::vector<Operand>& columns, int strong_vertices) {
    constexpr size_t kTermsPerStep = 128;  // Shorter steps give a GPU more to do side by side.
    Plan::Step step;
    for (int row = 0; row < basis.block_size(); ++row) {
      const size_t before = step.terms[0].size();
      const bool square = &rows == &columns;
      for (int column = 0; column < (square ? row + 1 : basis.block_size()) && rows[row] != Plan::kNoOperand;
           ++column) {
        const double entry = basis.Product(block, row, column) * (square && column == row ? 1 : 2);
        if (entry != 0 && columns[column] != Plan::kNoOperand)
          builder_.AddTerm(step, 0, TermOp::kNumber, {entry}, {columns[column]});
      }
      if (step.terms[0].size() > before) builder_.AddTerm(step, 0, TermOp::kEndRow, {1}, {rows[row]});
      if (step.terms[0].size() >= (row + 1 == basis.block_size() ? 1 : kTermsPerStep))
        squares_.emplace_back(builder_.Add(std::exchange(step, {})), CouplingToThe(strong_vertices));
    }
  }

  Operand CouplingToThe(int power) {
    if (couplings_.empty()) couplings_ = {one_, builder_.Add({.op = StepOp::kCoupling, .parts = 1, .wide = false})};
    while (std::ssize(couplings_) <= power) {
      Plan::Step step{.wide = false};
      const size_t third = couplings_.size() / 3, rest = couplings_.size() - third;
      builder_.AddTerm(step, 0, TermOp::kNumbers, {1},
                       {couplings_[third], couplings_[rest / 2], couplings_[rest - rest / 2]});
      couplings_.push_back(builder_.Add(std::move(step)));
    }
    if (power > 0) builder_.plan().has_strong_vertex = true;
    return couplings_[power];
  }

  // Adds the amplitudes and their squares, and returns the amplitudes.
  std::vector<Operand> SumOverColours() {
    std::vector<Operand> all;
    std::set<uint64_t> flows;
    std::map<uint32_t, std::map<int, std::map<uint64_t, Operand>>> by_helicities;
    for (auto& [key, by_flow] : amplitudes_) {
      for (auto& [flow, step] : by_flow) {
        if (step.parts == 0) continue;
        step.wide = false;
        flows.insert(flow);
        by_helicities[key.first][key.second][flow] = all.emplace_back(builder_.Add(std::move(step)));
      }
    }
    if (flows.size() > kMaxColourFlows)
      throw InvalidInput(fmt::format("it has {} colour flows, and the limit is {}", flows.size(), kMaxColourFlows));
    const int legs = builder_.plan().legs;
    const ColourBasis basis(std::vector(flows.begin(), flows.end()), gluons_, legs);
    for (const auto& [helicities, by_order] : by_helicities) {
      for (int block = 0; block < basis.blocks(); ++block) {
        std::map<int, std::vector<Operand>> amplitudes;
        for (const auto& [order, by_flow] : by_order) {
          const std::vector<Operand>& rows = amplitudes[order] = AmplitudesOf(basis, block, by_flow);
          for (const auto& [other, columns] : amplitudes) {
            if (diagrams_.KeepsProduct(order, other))
              AddSquares(basis, block, rows, columns, legs - kIncoming - (order + other) / 2);
          }
        }
      }
    }
    return all;
  }

  const Diagrams& diagrams_;
  const Spectrum& spectrum_;
  PlanBuilder builder_;
  uint32_t fermions_ = 0;  // These two masks have a bit for each leg of the kind.
  uint32_t gluons_ = 0;
  std::array<uint16_t, kMaxParticles> spin_of_leg_{};
  Operand one_ = 0;
  std::map<std::pair<uint32_t, int>, Operand> poles_;
  std::vector<std::vector<Variant>> variants_;  // Each current of the diagrams has its variants here.
  // The amplitudes are kept by helicities and electroweak order, and then by colour flow.
  std::map<std::pair<uint32_t, int>, std::map<uint64_t, Plan::Step>> amplitudes_;
  std::vector<Operand> couplings_;  // These are the powers of 4 pi alpha_s.
  std::vector<std::pair<Operand, Operand>> squares_;
};

}  // namespace

Plan MakePlan(const Diagrams& diagrams, const Spectrum& spectrum, int divisor) {
  return Planner(diagrams, spectrum).Run(divisor);
}

}  // namespace levee::matrix_element
