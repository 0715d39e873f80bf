// Reads a task's options. Each function throws InvalidInput, with a message that says what the option can be.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "kernels/pipeline/schema.h"

namespace levee {

// Returns the place of the option's value among `choices`.
size_t ChoiceOption(const Options& options, const std::string& name, std::initializer_list<std::string_view> choices);

uint32_t WholeOption(const Options& options, const std::string& name, uint32_t least, uint32_t most);

// Real is float or double.
template <class Real>
Real RealOption(const Options& options, const std::string& name, float least, float most);

// Refuses a form of option that none of the others reads. `allowed` completes "it can": "be a prime".
[[noreturn]] void RefuseOption(const Options& options, const std::string& name, const std::string& allowed);

}  // namespace levee
