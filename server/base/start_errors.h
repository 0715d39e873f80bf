// A program may want to tell these reasons for a failed start from all others.
#pragma once

#include <stdexcept>
#include <string>
#include "common/invalid_input.h"

namespace levee::server {

// Each setting is valid, but the memory is too small for what they ask.
class CannotFit : public InvalidInput {
 public:
  explicit CannotFit(const std::string& why) : InvalidInput("the configuration cannot fit: " + why) {}
};

// The back end is not there at all, as opposed to too small.
class NoDevice : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace levee::server
