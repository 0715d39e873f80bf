#pragma once

#include <string>

#include "kernels/guard/invalid_input.h"

namespace levee::testing {

// The message of the InvalidInput that `action` throws, or "accepted".
template <class Action>
std::string Refusal(Action action) {
  try {
    action();
  } catch (const InvalidInput& refusal) {
    return refusal.what();
  }
  return "accepted";
}

}  // namespace levee::testing
