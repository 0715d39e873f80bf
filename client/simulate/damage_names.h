// Kinds of damage are named after the errors that they bring about.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/errors/error_record.h"

namespace levee {

// Throws InvalidInput, with the known names.
[[noreturn]] void RefuseDamage(const std::string& name, std::span<const ErrorKind> known);

// Parses "none", "all", or names of `known` kinds with commas between them. Throws InvalidInput.
std::vector<ErrorKind> ParseDamageNames(std::string_view names, std::span<const ErrorKind> known);

}  // namespace levee
