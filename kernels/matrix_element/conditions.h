// The conditions of the matrix elements are one parameter card. Only the host reads them.
#pragma once

#include <span>

#include "kernels/matrix_element/model/param_card.h"
#include "kernels/pipeline/pipeline.h"

namespace levee::matrix_element {

inline constexpr size_t kMaxConditionsBytes = 4096;

// Throws InvalidInput.
CompiledConditions CompileConditions(const ConditionsFiles& files);

// Says what a card lacks, or has that cannot be honoured. `file` is its name in these messages.
std::vector<std::string> NoticesOf(std::string_view file, const ParamCard& card);

// Returns the values that the conditions were compiled from. Without conditions they are the built-in ones.
ParamCard CardIn(std::span<const std::byte> conditions);

}  // namespace levee::matrix_element
