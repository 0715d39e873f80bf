// Kernels reach memory through the views in this file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/device/portable.h"
#include "kernels/guard/guarded.h"

namespace levee {

// A Span is a bounded view that can cross into a kernel. Sub, Load and Store are safe for any argument, in every build.
// operator[] is for an index that a loop bound or an earlier check on the whole block already covers.
template <class T>
class Span {
 public:
  using Value = std::remove_const_t<T>;

  constexpr Span() = default;
  LEVEE_HD constexpr Span(T* data, size_t size) : data_(data), size_(size) {}
  template <class U>
  requires std::is_same_v<const U, T> LEVEE_HD constexpr Span(Span<U> other)  // NOLINT(google-explicit-constructor)
      : data_(other.data()), size_(other.size()) {}

  LEVEE_HD constexpr T* data() const { return data_; }
  LEVEE_HD constexpr size_t size() const { return size_; }
  LEVEE_HD constexpr bool empty() const { return size_ == 0; }
  LEVEE_HD constexpr T* begin() const { return data_; }
  LEVEE_HD constexpr T* end() const { return data_ + size_; }

  LEVEE_HD constexpr T& operator[](size_t index) const { return data_[index]; }

  // Returns the part of [first, first + count) that lies inside this view.
  LEVEE_HD constexpr Span Sub(size_t first, size_t count = SIZE_MAX) const {
    const size_t start = Min(first, size_);
    return Span(data_ + start, Min(count, size_ - start));
  }

  // Returns zero past the end.
  LEVEE_HD constexpr Value Load(size_t index) const { return Guard(index) ? data_[index] : Value{}; }
  // Use this form for a read that passes the end on clean data too.
  LEVEE_HD constexpr Value Load(size_t index, Value past_end) const { return index < size_ ? data_[index] : past_end; }

  // Does nothing past the end. A column that nobody asked for is an empty view, so storing to it is free.
  LEVEE_HD constexpr void Store(size_t index, const Value& value) const {
    if (Guard(index)) data_[index] = value;
  }

  // Returns the whole elements of type U in this view, or none if it is not aligned for U.
  template <class U>
  LEVEE_HD Span<U> As() const {
    if (reinterpret_cast<uintptr_t>(data_) % alignof(U) != 0) return {};
    return Span<U>(reinterpret_cast<U*>(data_), size_ * sizeof(T) / sizeof(U));
  }

 private:
  LEVEE_HD constexpr bool Guard(size_t index) const { return kGuarded ? index < size_ : !empty(); }

  T* data_ = nullptr;
  size_t size_ = 0;
};

// An Extent is a range of bytes in a larger block.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Segments views events, or other ranges of any length, in one block of memory.
struct Segments {
  Span<const std::byte> bytes;
  Span<const Extent> extents;

  LEVEE_HD size_t size() const { return extents.size(); }
  LEVEE_HD Span<const std::byte> operator[](size_t index) const {
    const Extent extent = extents.Load(index);
    return bytes.Sub(extent.offset, extent.size);
  }
};

}  // namespace levee
