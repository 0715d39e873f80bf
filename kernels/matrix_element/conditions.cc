#include "kernels/matrix_element/conditions.h"

#include <algorithm>
#include <cstring>
#include <numbers>
#include <stdexcept>

#include <fmt/core.h>
#include "kernels/matrix_element/plan/planner.h"

namespace levee::matrix_element {
namespace {

constexpr double kFourPi = 4 * std::numbers::pi;

struct Library {
  std::array<Plan, kShapes> plans;
  std::vector<Step> steps;
};

// An event names its process only on the device, so every plan has to be there beforehand.
Library PlanEveryShape() {
  Library library;
  for (int index = 0; index < kShapes; ++index) {
    if (!Shape::At(index).allowed()) continue;
    const auto [plan, steps] = PlanRecursion(Shape::At(index));
    library.plans.at(index) = plan;
    library.plans.at(index).first_step = static_cast<uint32_t>(library.steps.size());
    library.steps.insert(library.steps.end(), steps.begin(), steps.end());
  }
  return library;
}

const Library& TheLibrary() {
  static const Library kLibrary = PlanEveryShape();
  return kLibrary;
}

double Usable(const ParamCard& card, Parameter parameter) {
  return card.ProblemOf(parameter).empty() ? *card.values.at(parameter) : 0;
}

Model ModelOfCard(const ParamCard& card) {
  Model model{.top = {Usable(card, kTopMass), Usable(card, kTopMass) * Usable(card, kTopWidth)},
              .z = {Usable(card, kZMass), Usable(card, kZMass) * Usable(card, kZWidth)}};
  model.unsupported_species = card.unsupported_species;
  if (!card.WMass()) return model;
  model.w_mass = *card.WMass();
  model.inverse_w_mass = 1 / model.w_mass;
  const double charge2 = kFourPi / Usable(card, kInverseAlpha);
  const double cos2 = model.w_mass * model.w_mass / (model.z.mass * model.z.mass);
  const double sin2 = 1 - cos2;
  const double z2 = charge2 / (sin2 * cos2), left = sin2 - 0.5, right = sin2;
  model.photon = Constant(charge2);
  model.w = Constant(charge2 / (2 * sin2));
  model.z_left_left = Constant(z2 * left * left);
  model.z_left_right = Constant(z2 * left * right);
  model.z_right_right = Constant(z2 * right * right);
  return model;
}

void AddParameters(const ParamCard& card, const Model& model, const Shape& shape, Plan& plan) {
  double constants = plan.constants.for_all_events() * (shape.w ? model.w.for_all_events() : 1);
  for (int i = 0; i < plan.strong_vertices; ++i) constants *= kFourPi;
  plan.constants = Constant(constants);
  for (const Parameter parameter : ParametersOf(shape)) {
    if (plan.bad_parameter < 0 && !card.ProblemOf(parameter).empty()) plan.bad_parameter = parameter;
  }
}

}  // namespace

const Plan& BarePlanOf(int shape) { return TheLibrary().plans.at(shape); }

Conditions ConditionsOf(const ParamCard& card) {
  Conditions conditions{ModelOfCard(card), TheLibrary().plans};
  for (int index = 0; index < kParameters; ++index) {
    conditions.parameters.at(index) = {card.values.at(index).value_or(0), card.values.at(index) ? 1U : 0U};
  }
  for (int index = 0; index < kShapes; ++index)
    AddParameters(card, conditions.model, Shape::At(index), conditions.plans.at(index));
  return conditions;
}

std::vector<std::string> NoticesOf(std::string_view file, const ParamCard& card) {
  std::vector<std::string> notices = card.notices;
  for (int index = 0; index < kParameters; ++index) {
    const auto parameter = static_cast<Parameter>(index);
    if (const std::string problem = card.ProblemOf(parameter); !problem.empty()) {
      notices.push_back(fmt::format("{}: parameter {}, {}, {}; processes that need it are refused", file, index,
                                    NameOf(parameter), problem));
    }
  }
  return notices;
}

CompiledConditions CompileConditions(const ConditionsFiles& files) {
  const auto file = files.find(kCardFile);
  const ParamCard card = ReadParamCard(kCardFile, file == files.end() ? BuiltInCard() : file->second);
  CompiledConditions compiled{.notices = NoticesOf(kCardFile, card)};
  const Conditions conditions = ConditionsOf(card);
  const auto steps = std::as_bytes(std::span(TheLibrary().steps));
  compiled.bytes.resize(sizeof conditions + steps.size());
  std::memcpy(compiled.bytes.data(), &conditions, sizeof conditions);
  std::memcpy(compiled.bytes.data() + sizeof conditions, steps.data(), steps.size());
  return compiled;
}

const Conditions& ConditionsIn(std::span<const std::byte> bytes) {
  if (bytes.size() < sizeof(Conditions)) throw std::logic_error("the task has no matrix-element conditions");
  return *reinterpret_cast<const Conditions*>(bytes.data());
}

ParamCard CardIn(const Conditions& conditions) {
  ParamCard card;
  for (int index = 0; index < kParameters; ++index) {
    if (const auto [value, set] = conditions.parameters.at(index); set != 0) card.values.at(index) = value;
  }
  return card;
}

}  // namespace levee::matrix_element
