#include "server/transport/suggestion.h"

#include <algorithm>

#include <fmt/core.h>
#include <string_view>
#include <vector>
#include "kernels/registry.h"
#include "server/config/config_file.h"

namespace levee::server {
namespace {

// The alert LeveeBufferNearLimit fires at this share of the reserve.
constexpr double kNearlyFull = 0.9;

// Adds a quarter, and rounds up to two significant digits.
uint64_t WithMargin(uint64_t demand) {
  const uint64_t wanted = std::min<uint64_t>(demand, UINT32_MAX) * 5 / 4 + 1;
  uint64_t step = 1;
  while (wanted / step >= 100) step *= 10;
  return std::min<uint64_t>(CeilDiv(wanted, step) * step, UINT32_MAX);
}

// Returns the buffers that it raises.
std::vector<BufferLimit> RaiseBuffers(const Schema& schema, const PipelineCounts& counts, PipelineLimits& limits) {
  std::vector<BufferLimit> raised;
  for (size_t buffer = 0; buffer < schema.buffers.size(); ++buffer) {
    const uint64_t demand = counts.high_water.at(buffer);
    uint64_t& capacity = limits.capacity.at(buffer);
    uint64_t& reserve = limits.reserve.at(buffer);
    if (demand <= capacity && static_cast<double>(demand) <= kNearlyFull * static_cast<double>(reserve)) continue;
    if (demand > capacity) capacity = WithMargin(demand);
    reserve = std::max(reserve, WithMargin(demand));
    raised.push_back({std::string(schema.buffers[buffer].name), capacity, reserve});
  }
  return raised;
}

std::string LineIfShort(std::string_view setting, uint32_t mib, uint64_t wanted_bytes) {
  if (wanted_bytes <= FromMib(mib)) return {};
  return fmt::format("{}: {}  # in place of {}\n", setting, CeilDiv(wanted_bytes, FromMib(1)), mib);
}

}  // namespace

std::string SuggestedConfig(const Config& config, std::span<const PipelineCounts> counts) {
  std::string text;
  Footprint lane;
  for (size_t index = 0; index < Pipelines().size(); ++index) {
    const Pipeline& pipeline = *Pipelines()[index];
    PipelineLimits limits = config.pipelines[index];
    const std::vector<BufferLimit> buffers = RaiseBuffers(pipeline.schema(), counts[index], limits);
    if (buffers.empty()) continue;
    text += ConfigTextOf({.name = std::string(pipeline.schema().name), .buffers = buffers});
    // In lanes of the old size, larger buffers would lower the limit on an event's bytes.
    const Footprint wanted = WorstFootprint(pipeline, limits, *limits.max_event_bytes);
    lane = {std::max(lane.device_bytes, wanted.device_bytes), std::max(lane.output_bytes, wanted.output_bytes)};
  }
  return text + LineIfShort("lane_arena_mib", config.lane_arena_mib, lane.device_bytes + kBatchOverhead.device_bytes) +
         LineIfShort("lane_output_mib", config.lane_output_mib, lane.output_bytes + kBatchOverhead.output_bytes);
}

}  // namespace levee::server
