// ECAL input for tests that run without the reference data.
#pragma once

#include <string>

#include "client/simulate/ecal_simulator.h"
#include "tests/support/runner.h"

namespace levee::testing {

// A valid endcap map that is not CMS's: crystals fill the channels in order, and every 60th channel has none.
const std::string& InventedEndcapMap();
// That map, and the built-in constants.
ConditionsFiles InventedConditions();

// One barrel and one endcap FED, busy enough to have showers: about 20 kB an event.
ecal::SimulatorOptions SmallEvents();

// The name of a float column that holds a NaN or an infinity, or "".
std::string NonFiniteColumn(const Schema& schema, const EventResult& result);

}  // namespace levee::testing
