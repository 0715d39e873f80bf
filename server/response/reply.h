// A Reply is the answer to a request, laid out as the wire contract wants it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/guard/span.h"
#include "kernels/pipeline/schema.h"
#include "server/memory/memory_quota.h"
#include "server/request/work_item.h"
#include "server/response/event_results.h"

namespace levee::server {

struct Reply {
  struct Column {
    std::string_view name;
    DataType type;
    Extent values;
    std::vector<std::pair<uint32_t, std::string_view>> labels;
  };
  struct Table {
    std::string_view name;
    uint64_t rows = 0;
    Extent offsets;
    std::vector<Column> columns;
  };
  struct Dropped {
    uint32_t event;
    uint32_t kind;
    uint32_t count;
  };

  // So many consecutive events got the plain set with this hash. It is empty if no set holds for them.
  struct Interval {
    uint32_t events;
    std::string hash;
  };

  static constexpr size_t kAlignment = 8;  // Every range starts at a multiple of this.

  // Returns the bytes that have to be sent, which are none for an answer in a region.
  std::span<const std::byte> bytes() const { return {data.get(), in_region ? 0 : size}; }
  std::span<const std::byte> BytesAt(Extent place) const { return bytes().subspan(place.offset, place.size); }

  uint32_t events = 0;
  std::vector<Table> tables;  // The tables "events" and "errors" come first, and then the products.
  std::vector<Dropped> dropped;
  std::string conditions;
  std::string conditions_hash;
  std::vector<Interval> intervals;  // The list covers all events if the set has intervals, and is else empty.
  std::vector<std::string> notices;
  std::vector<std::string> built_in;

  std::shared_ptr<std::byte[]> data;
  uint64_t size = 0;
  bool in_region = false;  // The answer lies in the range of the region that its caller gave, and not in `data`.
  std::shared_ptr<QuotaLease> lease;  // The lease charges the memory to the caller until the answer has been read.
};

// Joins results that cover the request, in order. Refuses an answer that is too large. Throws CorruptProducts.
Expected<std::shared_ptr<Reply>> Assemble(const WorkItem& item, std::span<const EventResults> all_results);

// Returns the schemas of the tables "events" and "errors".
std::span<const TableSchema> CommonTables();
// Returns the value of the column errors.stage.
uint8_t StageCode(const ErrorInfo& error);

}  // namespace levee::server
