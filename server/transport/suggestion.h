#pragma once

#include <span>
#include <string>

#include "server/config/config.h"
#include "server/engine/counters.h"

namespace levee::server {

// Lines for the configuration under which the largest events so far would have needed no second run, and no reserve
// would be nearly full. Empty if that is so already. `config` has been checked.
std::string SuggestedConfig(const Config& config, std::span<const PipelineCounts> counts);

}  // namespace levee::server
