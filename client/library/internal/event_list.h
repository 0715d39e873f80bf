// An EventList is a view of the events of one call, which are either single events or a part of an array.
#pragma once

#include <cstddef>
#include <span>

#include "client/library/client.h"

namespace levee::client {

// Each event has an owner. The events must outlive the list.
class EventList {
 public:
  explicit EventList(std::span<const Event> events) : pieces_(events) {}
  // `array` has the id of the first event and the bytes of all, each of which has `event_bytes`.
  EventList(const Event& array, size_t event_bytes) : pieces_(&array, 1), event_bytes_(event_bytes) {}

  size_t size() const { return event_bytes_ == 0 ? pieces_.size() : pieces_.front().bytes.size() / event_bytes_; }
  size_t bytes() const {
    size_t total = 0;
    for (const Event& piece : pieces_) total += piece.bytes.size();
    return total;
  }
  // Returns the events' bytes with their owners. An array is one piece.
  std::span<const Event> pieces() const { return pieces_; }

  // Calls visit(id, bytes) for each event.
  template <class Visit>
  void ForEach(Visit visit) const {
    for (const Event& piece : pieces_) {
      if (event_bytes_ == 0) {
        visit(piece.id, piece.bytes);
        continue;
      }
      EventId id = piece.id;
      for (size_t at = 0; at < piece.bytes.size(); at += event_bytes_, ++id.event)
        visit(id, piece.bytes.subspan(at, event_bytes_));
    }
  }

 private:
  std::span<const Event> pieces_;
  size_t event_bytes_ = 0;  // The size is 0 unless the events are an array.
};

}  // namespace levee::client
