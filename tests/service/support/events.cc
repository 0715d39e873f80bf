#include "tests/service/support/events.h"

#include <algorithm>
#include <random>

#include "kernels/ecal/conditions/files.h"
#include "kernels/registry.h"
#include "server/worker/fault_switches.h"
#include "tests/service/support/server_process.h"
#include "tests/support/ecal_events.h"

namespace levee::testing {

Workload EcalWorkload(uint32_t events, double damaged_fraction, std::vector<std::string> tables) {
  const auto kinds = ecal::DamageKinds();
  const ecal::SimulatorOptions options{
      .dccs = {3, 20}, .damage = {kinds.begin(), kinds.end()}, .damaged_fraction = damaged_fraction};
  return {"ecal", SimulateEvents(options, events), std::move(tables)};
}

Workload Arrays(uint32_t events, size_t bytes) {
  Workload workload{"reduce", std::vector<Bytes>(events, Bytes(bytes)), {}, {{"dtype", "uint32"}}};
  std::minstd_rand random(events);
  for (Bytes& event : workload.events)
    std::ranges::generate(event, [&random] { return static_cast<std::byte>(random() >> 8); });
  return workload;
}

Workload Switched(std::string_view fault_switch, size_t bytes) {
  Workload workload = Arrays(1, bytes);
  std::ranges::copy(BytesOf(std::string(fault_switch) + "."), workload.events[0].begin());
  return workload;
}

Hold::Hold() { WriteFile(file_, ""); }

Workload Hold::workload(size_t bytes) const {
  return Switched(std::string(server::kHoldSwitch) + file_.string() + "\n", bytes);
}

void Hold::Release() const { std::filesystem::remove(file_); }

Results Expected(const Workload& workload, const ConditionsFiles& conditions) {
  const Pipeline& pipeline = FindPipeline(workload.pipeline);
  const std::unique_ptr<Device> cpu = OpenDevice(Backend::kCpu);
  Runner runner(*cpu, pipeline, pipeline.CompileConditions(conditions));
  Results results = runner.Run(runner.NewTask(workload.options, workload.tables), workload.events);
  for (EventResult& result : results) result.dropped.reset();
  return results;
}

ConditionsFiles ConditionsWithScale(double gev_per_count) {
  return {{std::string(ecal::kGlobalFile),
           "subdet,name,index,value\nEB,adc_to_gev,0," + std::to_string(gev_per_count) + "\n"}};
}

}  // namespace levee::testing
