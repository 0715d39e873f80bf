// Compiles a parameter card, and the plans of all shapes, into the bytes that kernels read.
#pragma once

#include <span>

#include "kernels/matrix_element/model/param_card.h"
#include "kernels/matrix_element/plan/steps.h"
#include "kernels/pipeline/pipeline.h"

namespace levee::matrix_element {

inline constexpr size_t kMaxConditionsBytes = 1 << 20;

// Throws InvalidInput.
CompiledConditions CompileConditions(const ConditionsFiles& files);

// Returns the model and the plans for a card, without the steps.
Conditions ConditionsOf(const ParamCard& card);

// Says what a card lacks, or has that cannot be honoured. `file` is its name in these messages.
std::vector<std::string> NoticesOf(std::string_view file, const ParamCard& card);

// Returns a shape's plan without the parts that depend on parameters.
const Plan& BarePlanOf(int shape);

const Conditions& ConditionsIn(std::span<const std::byte> bytes);
// Returns the values that the conditions were compiled from.
ParamCard CardIn(const Conditions& conditions);

}  // namespace levee::matrix_element
