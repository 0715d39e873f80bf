// Events for the service's tests, and what the kernels alone make of them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/environment.h"
#include "tests/support/runner.h"

namespace levee::testing {

using Results = std::vector<EventResult>;

struct Workload {
  std::string pipeline;
  std::vector<Bytes> events;
  std::vector<std::string> tables;
  Options options;
};

// Events of two FEDs. The given share is damaged, in every way in turn.
Workload EcalWorkload(uint32_t events, double damaged_fraction = 0, std::vector<std::string> tables = {"all"});
// Arrays of integers for `reduce`, which takes any bytes. So a fault switch can be among them.
Workload Arrays(uint32_t events, size_t bytes = 1024);
// One such array, that starts with the switch.
Workload Switched(std::string_view fault_switch, size_t bytes = 1024);

// Keeps a lane busy for as long as a test needs, however slow the host is. Declare it after the server or the engine.
class Hold {
 public:
  Hold();
  // Its batch waits until Release is called, or this is destroyed.
  Workload workload(size_t bytes = 1024) const;
  void Release() const;

 private:
  const TempDir directory_;
  const std::filesystem::path file_ = directory_.path() / "held";
};

// From the CPU back end, with no server. The counts of dropped errors are left out.
Results Expected(const Workload& workload, const ConditionsFiles& conditions = {});

// A set of conditions that differs from the built-in one in the energy of every barrel hit.
ConditionsFiles ConditionsWithScale(double gev_per_count);

}  // namespace levee::testing
