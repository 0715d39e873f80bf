// Lets work on a large event start while the rest of it still arrives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace levee {

// Cuts one event into pieces that can run as events of their own. If no piece has an error, and their demands together
// fit the buffers, then the pieces' rows, one after another, are those of the whole event.
class Cutter {
 public:
  virtual ~Cutter() = default;

  // `arrived` is the start of the event, and grows from call to call. Adds to `ends` where each further piece in it
  // ends: at a multiple of kEventAlignment, or with the event. Returns false if the event has to run whole.
  virtual bool Advance(std::span<const std::byte> arrived, std::vector<uint64_t>& ends) = 0;

  // Whether the whole event's demand of a buffer is the sum of its pieces' demands, and not the greatest of them.
  virtual bool AddsUp(int buffer) const = 0;
};

}  // namespace levee
