// An AppendBuffer holds output of unknown length in a buffer of fixed size.
#pragma once

#include <cstdint>

#include "kernels/guard/span.h"

namespace levee {

// The buffer goes on counting when it is full, so that an overflow can say what capacity was needed.
template <class T>
class AppendBuffer {
 public:
  // `demand` starts at zero, and lies in shared or device memory if several threads append.
  LEVEE_HD AppendBuffer(Span<T> storage, uint32_t& demand) : storage_(storage), demand_(&demand) {}

  // Returns slots for `count` items, or for as many of them as fit.
  LEVEE_HD Span<T> Reserve(uint32_t count) const { return storage_.Sub(AtomicAdd(*demand_, count), count); }

  LEVEE_HD bool TryAppend(const T& item) const {
    const Span<T> slots = Reserve(1);
    slots.Store(0, item);
    return !slots.empty();
  }

  LEVEE_HD uint32_t demand() const { return *demand_; }
  LEVEE_HD bool overflowed() const { return demand() > storage_.size(); }
  LEVEE_HD Span<T> items() const { return storage_.Sub(0, demand()); }

 private:
  Span<T> storage_;
  uint32_t* demand_;
};

}  // namespace levee
