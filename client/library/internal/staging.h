// Places a batch and the space for its answer in a region, for the time of one call.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "client/library/internal/event_list.h"
#include "client/library/internal/region.h"
#include "client/library/internal/response.h"

namespace levee::v1 {
class RegionUse;
}

namespace levee::client {

class Staging {
 public:
  // Copies in the events that do not lie in the region already, and returns nothing if they do not fit. If
  // `answer_bytes` do not fit, the answer comes through the socket.
  static std::optional<Staging> In(std::shared_ptr<Region> region, EventList events, size_t answer_bytes);

  void Describe(v1::RegionUse& use) const;
  // Returns the answer that the server has written. Throws CallError if it cannot have that size.
  Block Answer(uint64_t bytes) const;
  Region& region() const { return *region_; }

 private:
  std::shared_ptr<Region> region_;
  std::vector<uint64_t> event_offsets_;
  std::shared_ptr<Region::Range> copies_;
  std::shared_ptr<Region::Range> answer_;
};

}  // namespace levee::client
