#include "kernels/matrix_element/task_model.h"

#include <optional>

#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "kernels/matrix_element/conditions.h"
#include "kernels/matrix_element/model/generator_commands.h"
#include "kernels/pipeline/options.h"

namespace levee::matrix_element {
namespace {

constexpr std::string_view kHeaderCard = "The header's card";

enum HeaderUse : uint8_t { kAll, kCardAlone, kProcessAlone, kNone };

void NoteDifferences(const ParamCard& input, const ParamCard& used, std::vector<std::string>& notices) {
  for (int index = 0; index < kParameters; ++index) {
    const std::optional<double> theirs = input.values.at(index), ours = used.values.at(index);
    if (!theirs || !ours || *theirs == *ours) continue;
    notices.push_back(NameOf(static_cast<Parameter>(index)) + " is " + DoubleText(*theirs) +
                      " in the input's own card, and " + DoubleText(*ours) + " in the conditions, whose value is used");
  }
}

// Returns the header's card, if it has one that can be read.
std::optional<ParamCard> ReadHeaderCard(const Task& task, bool needed, Unsupported& unsupported) {
  const std::string& text = task.options.at("lhe_card");
  if (text.empty()) return std::nullopt;
  try {
    return ReadParamCard(kHeaderCard, text);
  } catch (const InvalidInput& problem) {
    if (needed) unsupported.RefuseAll(problem.what());
    return std::nullopt;
  }
}

}  // namespace

bool HasHeader(const Task& task) {
  return !task.options.at("lhe_card").empty() || !task.options.at("lhe_commands").empty();
}

TaskModel ModelOf(const Task& task) {
  const auto use = static_cast<HeaderUse>(ChoiceOption(task.options, "lhe_header", {"all", "card", "process", "none"}));
  const bool uses_card = use == kAll || use == kCardAlone, checks_process = use == kAll || use == kProcessAlone;
  const std::optional<ParamCard> made_with = ParseValues(task.options.at("card"));
  if (!made_with) RefuseOption(task.options, "card", "have NAME=VALUE for aEWM1, Gf, MT, MZ, WT and WZ");

  TaskModel model{ConditionsIn(task.host_conditions)};
  Unsupported unsupported = checks_process ? CheckGeneratorCommands(task.options.at("lhe_commands")) : Unsupported();
  if (const std::optional<ParamCard> card = ReadHeaderCard(task, uses_card, unsupported)) {
    if (uses_card) {
      model = {ConditionsOf(*card), NoticesOf(kHeaderCard, *card)};
      model.notices.emplace_back(
          "The card in the input's header is used; name a set of conditions to use its card instead");
    } else {
      NoteDifferences(*card, CardIn(model.conditions), model.notices);
    }
    if (checks_process && !card->foreign_block.empty()) {
      unsupported.RefuseAll(std::string(kHeaderCard) + " has the block " + Quoted(card->foreign_block) +
                            " of another model");
    }
  }
  NoteDifferences(*made_with, CardIn(model.conditions), model.notices);

  model.conditions.model.unsupported_species |= unsupported.species;
  for (int shape = 0; shape < kShapes; ++shape) {
    if (unsupported.shapes[shape]) model.conditions.plans.at(shape).bad_parameter = Plan::kNotAsGenerated;
  }
  model.notices.insert(model.notices.end(), unsupported.notices.begin(), unsupported.notices.end());
  return model;
}

}  // namespace levee::matrix_element
