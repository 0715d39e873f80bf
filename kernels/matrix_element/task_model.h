// What the options and conditions of one task say: its card, and how its events find their processes.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/matrix_element/evaluate/points.h"
#include "kernels/matrix_element/model/generator_commands.h"
#include "kernels/matrix_element/plan_cache.h"
#include "kernels/pipeline/pipeline.h"

namespace levee::matrix_element {

// An event either has a process, or fails with a refusal.
struct EventProcess {
  ErrorRecord refusal;
  MatchedProcess matched;
};

class TaskModel {
 public:
  // Throws InvalidInput for a wrong option. A header that cannot be honoured fails its events instead, so that the
  // other files of a job are still evaluated.
  static std::shared_ptr<const TaskModel> Of(const Task& task);
  explicit TaskModel(const Task& task);

  const ParamCard& card() const { return card_; }
  const Spectrum& spectrum() const { return *spectrum_; }
  const PointOptions& point_options() const { return point_options_; }
  bool may_compile() const { return may_compile_; }
  const std::vector<std::string>& notices() const { return notices_; }
  // Returns the process of all events, if the task has one, and the cost of its outline.
  const std::optional<EventProcess>& process() const { return process_; }
  uint64_t process_cost() const { return process_cost_; }

  EventProcess ProcessOf(const EventKey& key, PlanningBudget* budget = nullptr) const;

  size_t bytes() const;

 private:
  void ChooseCard(const Task& task);
  void TakeNewCard(const std::string& text);
  void TakeProcess(const std::string& text);
  void NoteDifferences(const ParamCard& of_input);
  ErrorRecord RefusalOf(const Process& process, PlanningBudget* budget = nullptr) const;

  PointOptions point_options_;
  bool may_compile_;
  ParamCard card_;
  std::string card_name_{kCardFile};
  std::optional<ParamCard> old_card_;  // With the option new_card, this is the card that it replaces.
  std::optional<Spectrum> spectrum_;
  GeneratorCommands commands_;
  ParameterSet contradicted_ = 0;  // The name of the header's model says that these parameters have other values.
  std::optional<EventProcess> process_;
  uint64_t process_cost_ = 0;
  std::vector<std::string> notices_;
};

}  // namespace levee::matrix_element
