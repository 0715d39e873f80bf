#pragma once

#include <span>
#include <string>

#include "server/config/config.h"
#include "server/engine/counters.h"

namespace levee::server {

// Returns lines for the configuration under which the largest events so far would have needed no second run, and no
// reserve would be nearly full. The text is empty if that is so already. `config` must have passed Checked.
std::string SuggestedConfig(const Config& config, std::span<const PipelineCounts> counts);

}  // namespace levee::server
