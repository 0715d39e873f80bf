// Runs a pipeline on one back end without a server, and returns what each event got as plain values.
#pragma once

#include <cstring>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/device/device.h"
#include "kernels/pipeline/lane.h"

namespace levee::testing {

using Bytes = std::vector<std::byte>;

template <class T>
Bytes BytesOf(const T& contiguous) {
  const auto bytes = std::as_bytes(std::span(contiguous));
  return {bytes.begin(), bytes.end()};
}

// "cpu", "emulator32", "emulator64", and "cuda" or "hip".
const std::vector<std::string>& AllBackends();
// Null for a GPU that is not there, unless TestBackend() asks for one.
std::unique_ptr<Device> OpenBackend(const std::string& name);

// Reads the files of a directory that the pipeline's conditions consist of.
ConditionsFiles ReadConditions(const Pipeline& pipeline, const std::filesystem::path& directory);

struct EventResult {
  EventStatus status = EventStatus::kOk;
  uint32_t n_errors = 0;
  std::vector<ErrorRecord> errors;
  std::optional<DroppedErrors> dropped;
  std::map<std::string, Bytes> columns;  // By TABLE.COLUMN.

  template <class T>
  std::vector<T> Column(const std::string& name) const {
    const Bytes& bytes = columns.at(name);
    std::vector<T> values(bytes.size() / sizeof(T));
    if (!bytes.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  // Byte for byte.
  bool operator==(const EventResult& other) const;
};

EventResult ResultOf(const Schema& schema, const Selection& selection, const Products& products, uint32_t event);

// Host memory that the device has pinned.
struct PinnedBlock {
  PinnedBlock(Device& device, size_t size);

  DeviceBuffer memory;
  Pin pin;
};

// Events one after another in pinned memory, as a Lane takes them. The gaps between them hold `gap`.
struct PackedEvents {
  PackedEvents(Device& device, std::span<const Bytes> events, uint8_t gap = 0xFF);

  std::vector<Extent> extents;
  PinnedBlock block;
};

// The memory that a batch of these events takes, by its pipeline's own account.
Footprint FootprintOfBatch(const Pipeline& pipeline, const Task& task, std::span<const Extent> events);

class Runner {
 public:
  Runner(Device& device, const Pipeline& pipeline, const CompiledConditions& conditions);
  // With the built-in conditions.
  Runner(Device& device, const Pipeline& pipeline) : Runner(device, pipeline, pipeline.CompileConditions({})) {}

  // With the default capacities and this runner's conditions.
  Task NewTask(Options options = {}, const std::vector<std::string>& tables = {}) const;

  // Runs one batch. Without poison each buffer is an allocation of its own, so that memory checkers see its end.
  // With poison, the batch gets an arena of exactly its footprint, filled with that byte.
  std::vector<EventResult> Run(const Task& task, std::span<const Bytes> events, std::optional<uint8_t> poison = {});

 private:
  Device& device_;
  const Pipeline& pipeline_;
  Bytes host_conditions_;
  DeviceBuffer conditions_;
  Lane checked_lane_;
};

}  // namespace levee::testing
