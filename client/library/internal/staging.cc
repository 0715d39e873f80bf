#include "client/library/internal/staging.h"

#include <algorithm>

#include "levee/v1/levee.pb.h"

namespace levee::client {

std::optional<Staging> Staging::In(std::shared_ptr<Region> region, EventList events, size_t answer_bytes) {
  size_t outside = 0;
  events.ForEach([&](EventId /*id*/, std::span<const std::byte> bytes) {
    outside += region->Holds(bytes) ? 0 : Region::Padded(bytes.size());
  });
  Staging staging;
  staging.copies_ = region->Take(outside);
  if (!staging.copies_) return std::nullopt;
  std::byte* next = staging.copies_->bytes().data();
  events.ForEach([&](EventId /*id*/, std::span<const std::byte> bytes) {
    const bool inside = region->Holds(bytes);
    staging.event_offsets_.push_back(region->OffsetOf(inside ? bytes.data() : next));
    if (inside) return;
    std::copy_n(bytes.data(), bytes.size(), next);
    next += Region::Padded(bytes.size());
  });
  staging.answer_ = region->Take(answer_bytes);
  staging.region_ = std::move(region);
  return staging;
}

void Staging::Describe(v1::RegionUse& use) const {
  use.set_key(region_->key());
  use.mutable_event_offsets()->Add(event_offsets_.begin(), event_offsets_.end());
  if (!answer_) return;
  use.mutable_answer()->set_offset(region_->OffsetOf(answer_->bytes().data()));
  use.mutable_answer()->set_size(answer_->bytes().size());
}

Block Staging::Answer(uint64_t bytes) const {
  if (!answer_ || bytes > answer_->bytes().size()) ThrowMalformed("it is larger than its range in the region");
  answer_->Shrink(bytes);
  return {{answer_, answer_->bytes().data()}, bytes};
}

}  // namespace levee::client
