// Finds the process of an event among the lines of its file's header.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "kernels/matrix_element/model/process_line.h"

namespace levee::matrix_element {

struct EventParticles {
  std::vector<int> ids;  // The two incoming particles come first.
  std::optional<int> process_id;
  uint64_t resonances = 0;  // This number is explained at EventOrigin.
};

struct LineMatch {
  enum class Outcome : uint8_t {
    kFound,
    kUnsupported,  // The event has no diagram, or comes from a line that Levee cannot honour.
    kNoLine,       // No line fits the event, or several with different diagrams do.
  };

  Outcome outcome;
  MatchedProcess matched;
};

// Without lines, an event gets the lowest order of its particles. If several lines fit it, its process id decides.
// Where equal particles could belong to different decays, its resonances decide, and then the order of its particles.
LineMatch MatchEvent(const EventParticles& event, std::span<const ProcessLine> lines,
                     const std::function<bool(const Process&)>& has_diagrams);

}  // namespace levee::matrix_element
