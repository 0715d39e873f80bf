#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace levee::server {

struct BufferLimit {
  std::string name;
  uint64_t capacity = 0;
  uint64_t reserve = 0;
};

// PipelineSettings holds one `pipelines` entry of a configuration file.
struct PipelineSettings {
  std::string name;
  std::optional<uint64_t> max_event_bytes;
  std::vector<BufferLimit> buffers;
};

}  // namespace levee::server
