#include "tests/support/runner.h"

#include <algorithm>

#include "kernels/device/emulator/emulator.h"
#include "kernels/device/host_device.h"
#include "tests/support/environment.h"

namespace levee::testing {
namespace {

std::vector<Extent> ExtentsOf(std::span<const Bytes> events) {
  std::vector<Extent> extents;
  uint64_t offset = 0;
  for (const Bytes& event : events) {
    extents.push_back({offset, event.size()});
    offset += RoundUp(event.size(), kEventAlignment);
  }
  return extents;
}

}  // namespace

const std::vector<std::string>& AllBackends() {
  static const std::vector<std::string> kNames{"cpu", "emulator32", "emulator64", std::string(NameOf(GpuBackend()))};
  return kNames;
}

std::unique_ptr<Device> OpenBackend(const std::string& name) {
  if (name == "cpu") return OpenDevice(Backend::kCpu);
  if (name == "emulator32") return OpenEmulator(32);
  if (name == "emulator64") return OpenEmulator(64);
  if (name != NameOf(GpuBackend())) throw std::invalid_argument("this build has no back end " + name);
  try {
    return OpenDevice(GpuBackend());
  } catch (const DeviceError&) {
    if (TestBackend() == name) throw;
    return nullptr;
  }
}

ConditionsFiles ReadConditions(const Pipeline& pipeline, const std::filesystem::path& directory) {
  ConditionsFiles files;
  for (const std::string_view name : pipeline.schema().conditions_files) {
    if (std::filesystem::exists(directory / name)) files.emplace(name, ReadFile(directory / name));
  }
  return files;
}

bool EventResult::operator==(const EventResult& other) const {
  const bool same_dropped = dropped && other.dropped ? dropped->by_kind == other.dropped->by_kind &&
                                                           dropped->by_unit == other.dropped->by_unit
                                                     : dropped.has_value() == other.dropped.has_value();
  return status == other.status && n_errors == other.n_errors && BytesOf(errors) == BytesOf(other.errors) &&
         same_dropped && columns == other.columns;
}

EventResult ResultOf(const Schema& schema, const Selection& selection, const Products& products, uint32_t event) {
  const EventErrors errors = products.Errors(event);
  EventResult result{
      StatusOf(errors.records, errors.dropped), errors.count, {errors.records.begin(), errors.records.end()}};
  if (errors.dropped != nullptr) result.dropped = *errors.dropped;
  for (int table = 0; table < std::ssize(schema.tables); ++table) {
    const TableSchema& described = schema.tables[table];
    for (int column = 0; column < std::ssize(described.columns); ++column) {
      if (!selection.Has(table, column)) continue;
      result.columns[std::string(described.name).append(".").append(described.columns[column].name)] =
          BytesOf(products.Column(table, column, event, 1));
    }
  }
  return result;
}

PinnedBlock::PinnedBlock(Device& device, size_t size) {
  // Two pinned ranges cannot share a page, so this one leaves a page free at each end.
  constexpr size_t kPage = 4096;
  memory = HostDevice().Allocate(size + 2 * kPage);
  memory.bytes = memory.bytes.subspan(kPage, std::max<size_t>(size, 1));
  pin = device.PinHost(memory.bytes);
}

PackedEvents::PackedEvents(Device& device, std::span<const Bytes> events, uint8_t gap)
    : extents(ExtentsOf(events)), block(device, extents.empty() ? 0 : extents.back().offset + extents.back().size) {
  std::memset(block.memory.bytes.data(), gap, block.memory.bytes.size());
  for (size_t i = 0; i < events.size(); ++i) {
    std::copy(events[i].begin(), events[i].end(), block.memory.bytes.data() + extents[i].offset);
  }
}

Footprint FootprintOfBatch(const Pipeline& pipeline, const Task& task, std::span<const Extent> events) {
  Footprint total = kBatchOverhead;
  for (const Extent& event : events) total = total + FootprintOf(pipeline, task, event.size);
  return total;
}

Runner::Runner(Device& device, const Pipeline& pipeline, const CompiledConditions& conditions)
    : device_(device),
      pipeline_(pipeline),
      host_conditions_(conditions.bytes),
      checked_lane_(device, Lane::kSeparateBuffers) {
  if (host_conditions_.empty()) return;
  conditions_ = device.Allocate(host_conditions_.size());
  checked_lane_.stream().Copy(conditions_.bytes.data(), host_conditions_.data(), host_conditions_.size());
  checked_lane_.stream().Wait();
}

Task Runner::NewTask(Options options, const std::vector<std::string>& tables) const {
  Task task = MakeTask(pipeline_.schema(), std::move(options), tables);
  task.host_conditions = host_conditions_;
  task.conditions = {conditions_.bytes.data(), conditions_.bytes.size()};
  pipeline_.Check(task);
  return task;
}

std::vector<EventResult> Runner::Run(const Task& task, std::span<const Bytes> events, std::optional<uint8_t> poison) {
  const PackedEvents input(device_, events, poison.value_or(0xFF));
  const Footprint footprint = FootprintOfBatch(pipeline_, task, input.extents);
  const PinnedBlock output(device_, footprint.output_bytes);
  std::optional<Lane> poisoned;
  if (poison) {
    poisoned.emplace(device_, footprint.device_bytes).Poison(*poison);
    std::memset(output.memory.bytes.data(), *poison, output.memory.bytes.size());
  }
  Lane& lane = poisoned ? *poisoned : checked_lane_;
  const Products products = lane.Run(pipeline_, task, input.block.memory.bytes, input.extents, output.memory.bytes);
  std::vector<EventResult> results;
  results.reserve(events.size());
  for (uint32_t event = 0; event < products.events(); ++event) {
    results.push_back(ResultOf(pipeline_.schema(), task.selection, products, event));
  }
  return results;
}

}  // namespace levee::testing
