// ECAL events for tests and benchmarks, and a way to run them with changed conditions.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "client/simulate/ecal_simulator.h"
#include "tests/support/runner.h"

namespace levee::testing {

struct EventFile {
  std::vector<uint64_t> numbers;
  std::vector<Bytes> events;
};

EventFile ReadEvents(const std::filesystem::path& path);

// The events have the flat spectrum, which reaches every gain and gives the fit and the timing the most work.
std::vector<Bytes> SimulateEvents(ecal::SimulatorOptions options, uint32_t count);

// The built-in conditions, changed in ways that no file would get past the checks.
CompiledConditions ChangedConditions(const std::function<void(ecal::Conditions&)>& change);

}  // namespace levee::testing
