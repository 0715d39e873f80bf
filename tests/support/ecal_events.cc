#include "tests/support/ecal_events.h"

#include "kernels/ecal/pipeline.h"

namespace levee::testing {

EventFile ReadEvents(const std::filesystem::path& path) {
  EventFile file;
  FrdReader reader(path);
  while (std::optional<FrdEvent> event = reader.Next()) {
    file.numbers.push_back(event->id.event);
    file.events.push_back(std::move(event->bytes));
  }
  return file;
}

std::vector<Bytes> SimulateEvents(ecal::SimulatorOptions options, uint32_t count) {
  options.spectrum = ecal::Spectrum::kFlat;
  const ecal::Simulator simulator(options);
  std::vector<Bytes> events;
  for (uint32_t number = 1; number <= count; ++number) events.push_back(simulator.Event(number).bytes);
  return events;
}

CompiledConditions ChangedConditions(const std::function<void(ecal::Conditions&)>& change) {
  CompiledConditions compiled = ecal::ThePipeline().CompileConditions({});
  change(*reinterpret_cast<ecal::Conditions*>(compiled.bytes.data()));
  return compiled;
}

}  // namespace levee::testing
