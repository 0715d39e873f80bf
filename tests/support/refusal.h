#pragma once

#include <string>

#include "common/invalid_input.h"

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
