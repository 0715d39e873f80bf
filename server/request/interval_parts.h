// Divides the events of a request among the intervals of its set of conditions.
#pragma once

#include <cstdint>
#include <vector>

#include "server/request/work_item.h"

namespace levee::server {

// A part has all the events of a request for which the same files hold.
struct IntervalPart {
  // These are consecutive events of one run and section.
  struct Range {
    uint32_t first;
    uint32_t count;
    Moment moment;
  };

  IntervalKey key;
  std::vector<Range> ranges;
  bool is_outdated = false;  // The set's present version has other files for these events than the request's version.
};

// The request's job has to have a version. The parts are in the order of their first events.
std::vector<IntervalPart> SplitByInterval(const WorkItem& item);

}  // namespace levee::server
