#include "kernels/matrix_element/task_model.h"

#include <bit>
#include <utility>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "kernels/matrix_element/cache.h"
#include "kernels/matrix_element/conditions.h"
#include "kernels/matrix_element/model/line_matching.h"
#include "kernels/pipeline/options.h"

namespace levee::matrix_element {
namespace {

constexpr std::string_view kHeaderCard = "The header's card", kNewCard = "The new card";
constexpr size_t kModelCacheBytes = 16 << 20;
// Above this tolerance, points pass whose value is far from that of any point on shell.
constexpr double kRoundingTolerance = 1e-4;

enum HeaderUse : uint8_t { kAll, kCardAlone, kProcessAlone, kNone };

PointOptions PointOptionsOf(const Options& options) {
  return {RealOption<double>(options, "tolerance", 0, 1),
          options.at("alpha_s").empty() ? 0 : RealOption<double>(options, "alpha_s", kSmallestAlphaS, kLargestAlphaS),
          ChoiceOption(options, "on_shell", {"require", "rescale"}) == 1,
          ChoiceOption(options, "frame", {"input", "partons"}) == 1};
}

std::string ForeignBlockText(std::string_view name, const ParamCard& card) {
  return fmt::format("{} has the block {} of another model", name, Quoted(card.foreign_block));
}

}  // namespace

std::shared_ptr<const TaskModel> TaskModel::Of(const Task& task) {
  static Cache<TaskModel> cache(kModelCacheBytes);
  std::string key(reinterpret_cast<const char*>(task.host_conditions.data()), task.host_conditions.size());
  for (const auto& [name, value] : task.options) key.append(std::to_string(value.size())).append(":").append(value);
  return cache.Get(key, [&] { return std::make_shared<TaskModel>(task); });
}

TaskModel::TaskModel(const Task& task)
    : point_options_(PointOptionsOf(task.options)),
      may_compile_(ChoiceOption(task.options, "path", {"fastest", "general"}) == 0),
      card_(CardIn(task.host_conditions)) {
  const std::optional<ParamCard> made_with = ParseValues(task.options.at("card"));
  if (!made_with) RefuseOption(task.options, "card", "have NAME=VALUE with MadGraph's names, such as MT and WT");
  ChooseCard(task);
  NoteDifferences(*made_with);
  notices_.insert(notices_.end(), commands_.notices.begin(), commands_.notices.end());
  if (const std::string& text = task.options.at("new_card"); !text.empty()) TakeNewCard(text);
  spectrum_.emplace(card_);
  if (old_card_) spectrum_->KeepVerticesOf(Spectrum(*old_card_));
  if (const std::string& text = task.options.at("process"); !text.empty()) TakeProcess(text);
  if (point_options_.tolerance > kRoundingTolerance && !point_options_.rescale) {
    notices_.emplace_back(
        "Points that are off shell within this tolerance are evaluated as they are, which is no reweighting; "
        "on_shell=rescale moves them onto the mass shells");
  }
}

void TaskModel::ChooseCard(const Task& task) {
  const auto use = static_cast<HeaderUse>(ChoiceOption(task.options, "lhe_header", {"all", "card", "process", "none"}));
  const bool uses_card = use == kAll || use == kCardAlone, uses_lines = use == kAll || use == kProcessAlone;
  std::optional<ParamCard> own;
  std::string problem;
  try {
    if (const std::string& text = task.options.at("lhe_card"); !text.empty()) own = ReadParamCard(kHeaderCard, text);
  } catch (const InvalidInput& unreadable) {
    problem = unreadable.what();
  }
  if (uses_lines)
    commands_ =
        ReadGeneratorCommands(task.options.at("lhe_commands"), !Spectrum(own.value_or(card_)).IsMassive(kBottom));
  if (uses_card && !problem.empty()) commands_.RefuseAll(problem);
  if (uses_lines && own && !own->foreign_block.empty()) commands_.RefuseAll(ForeignBlockText(kHeaderCard, *own));
  if (own && uses_card) {
    card_ = *own;
    card_name_ = "the header's card";
    notices_ = NoticesOf(kHeaderCard, card_);
    notices_.emplace_back("The card in the input's header is used; name a set of conditions to use its card instead");
  } else if (own) {
    NoteDifferences(*own);
  } else {
    for (int index = 0; index < kParameters; ++index)
      contradicted_ |=
          (card_.ValueOf(static_cast<Parameter>(index)) == 0 ? commands_.not_zero : commands_.zero) & 1U << index;
    if (contradicted_ == 0) return;
    notices_.push_back(
        fmt::format("The header's model {} has another {} than the conditions, so the events that depend on its "
                    "differences are refused",
                    Quoted(commands_.model), NameOf(static_cast<Parameter>(std::countr_zero(contradicted_)))));
  }
}

void TaskModel::NoteDifferences(const ParamCard& of_input) {
  for (int index = 0; index < kParameters; ++index) {
    const std::optional<double> theirs = of_input.values.at(index);
    const std::optional<double> ours =
        index >= kCharmMass ? card_.values.at(index).value_or(0) : card_.values.at(index);
    if (!theirs || !ours || *theirs == *ours) continue;
    notices_.push_back(fmt::format("{} is {} in the input's own card, and {} in the conditions, whose value is used",
                                   NameOf(static_cast<Parameter>(index)), DoubleText(*theirs), DoubleText(*ours)));
  }
}

void TaskModel::TakeNewCard(const std::string& text) {
  old_card_ = std::exchange(card_, ReadParamCard(kNewCard, text));
  card_name_ = "the new card";
  if (!card_.foreign_block.empty()) throw InvalidInput(ForeignBlockText(kNewCard, card_));
  const std::vector<std::string> more = NoticesOf(kNewCard, card_);
  notices_.insert(notices_.end(), more.begin(), more.end());
  std::string changes;
  for (int index = 0; index < kParameters; ++index) {
    const auto parameter = static_cast<Parameter>(index);
    const double before = old_card_->ValueOf(parameter), after = card_.ValueOf(parameter);
    if (before == after || !card_.ProblemOf(parameter).empty()) continue;
    changes += fmt::format("{} {} from {} to {}", changes.empty() ? "" : ",", NameOf(parameter), DoubleText(before),
                           DoubleText(after));
  }
  notices_.push_back(
      fmt::format("{} changes{}", kNewCard, changes.empty() ? " no parameter that the matrix elements use" : changes));
}

void TaskModel::TakeProcess(const std::string& text) {
  MatchedProcess matched = ReadProcess(text);
  const std::shared_ptr<const Outline> outline = OutlineOf(matched.process, spectrum());
  if (!outline->refusal.empty()) RefuseProcess(text, outline->refusal);
  const ErrorRecord refusal = RefusalOf(matched.process);
  if (refusal.kind == MatrixElementError::kBadParameter) {
    const auto parameter = static_cast<Parameter>(refusal.parameter);
    throw InvalidInput(fmt::format("the process {} needs {}, which {} in {}", Quoted(text), NameOf(parameter),
                                   card_.ProblemOf(parameter), card_name_));
  }
  process_ = {refusal, std::move(matched)};
  process_cost_ = outline->cost;
}

ErrorRecord TaskModel::RefusalOf(const Process& process, PlanningBudget* budget) const {
  const std::shared_ptr<const Outline> outline = OutlineOf(process, spectrum(), budget);
  if (commands_.refuses_all || (outline->species & card_.unsupported_species) != 0 ||
      (outline->parameters & contradicted_) != 0)
    return {.kind = MatrixElementError::kUnsupportedProcess};
  if (const ParameterSet bad = outline->parameters & card_.Unusable(); bad != 0)
    return {.kind = MatrixElementError::kBadParameter, .parameter = std::countr_zero(bad)};
  for (const int id : process.LegIds()) {
    if (old_card_ && !point_options_.rescale && old_card_->MassOf(id) != card_.MassOf(id))
      return {.kind = MatrixElementError::kMassChanged, .value = SpeciesOf(id)};
  }
  return {};
}

EventProcess TaskModel::ProcessOf(const EventKey& key, PlanningBudget* budget) const {
  if (commands_.refuses_all) return {{.kind = MatrixElementError::kUnsupportedProcess}};
  EventParticles event{.resonances = key.resonances};
  if (key.process_id != EventKey::kNoProcessId) event.process_id = static_cast<int>(key.process_id);
  for (uint64_t ids = key.ids; ids != 0; ids >>= EventKey::kIdBits)
    event.ids.push_back(static_cast<int>(ids % (1 << EventKey::kIdBits)) - kIdOffset);
  if (const int64_t particles = std::ssize(event.ids); commands_.lines.empty() && particles > kMaxParticlesOfPart)
    return {{.kind = MatrixElementError::kProcessTooLarge, .value = particles, .limit = kMaxParticlesOfPart}};
  LineMatch match = MatchEvent(event, commands_.lines, [&](const Process& process) {
    return OutlineOf(process, spectrum(), budget)->refusal.empty();
  });
  if (match.outcome == LineMatch::Outcome::kUnsupported) return {{.kind = MatrixElementError::kUnsupportedProcess}};
  if (match.outcome == LineMatch::Outcome::kNoLine)
    return {{.kind = MatrixElementError::kNoProcessLine, .value = event.process_id.value_or(0)}};
  return {RefusalOf(match.matched.process, budget), std::move(match.matched)};
}

size_t TaskModel::bytes() const {
  size_t patterns = 1;
  for (const ProcessLine& line : commands_.lines) patterns += line.patterns.size();
  return patterns * kMaxParticles * sizeof(Pattern);
}

}  // namespace levee::matrix_element
