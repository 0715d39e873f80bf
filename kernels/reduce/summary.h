// Count, sum, minimum and maximum, in an order that is the same on every back end.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/device/launch.h"
#include "kernels/guard/finite.h"

namespace levee::reduce {

// A sum has this type, and a minimum or maximum is reported in it.
template <class T>
using Wide =
    std::conditional_t<std::is_floating_point_v<T>, double, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

// Floats are compared as integers of the same order, in which -0 is below +0 and NaN lies beyond the infinities.
template <class T>
using Key = std::conditional_t<!std::is_floating_point_v<T>, T, std::conditional_t<sizeof(T) == 4, int32_t, int64_t>>;

template <class K>
LEVEE_HD K FlipNegative(K bits) {
  return bits ^ ((bits >> (8 * sizeof(K) - 1)) & std::numeric_limits<K>::max());
}

template <class T>
LEVEE_HD Key<T> KeyOf(T value) {
  if constexpr (std::is_floating_point_v<T>) return FlipNegative(BitCast<Key<T>>(value));
  return BitCast<Key<T>>(value);
}

template <class T>
LEVEE_HD T ValueOf(Key<T> key) {
  if constexpr (std::is_floating_point_v<T>) return BitCast<T>(FlipNegative(key));
  return BitCast<T>(key);
}

template <class T>
LEVEE_HD bool Usable(T value) {
  if constexpr (std::is_floating_point_v<T>) return IsFinite(value);
  return true;
}

// Floats are summed in double and integers exactly. A default Summary is the identity.
template <class T>
struct Summary {
  using Sum = std::conditional_t<std::is_floating_point_v<T>, double, __int128_t>;

  Sum sum = 0;
  Key<T> min_key = std::numeric_limits<Key<T>>::max();
  Key<T> max_key = std::numeric_limits<Key<T>>::min();
  uint64_t count = 0;  // Only finite values are counted, so a shortfall reveals the others.

  LEVEE_HD void Add(T value) { Add(Summary{value, KeyOf(value), KeyOf(value), 1}); }
  LEVEE_HD void Add(const Summary& other) {
    sum += other.sum;
    min_key = Min(min_key, other.min_key);
    max_key = Max(max_key, other.max_key);
    count += other.count;
  }

  // Both are 0 if there were no values.
  LEVEE_HD T min() const { return count == 0 ? T{} : ValueOf<T>(min_key); }
  LEVEE_HD T max() const { return count == 0 ? T{} : ValueOf<T>(max_key); }

  LEVEE_HD bool SumFits() const {
    if constexpr (std::is_floating_point_v<T>) return IsFinite(sum);
    return sum == static_cast<Wide<T>>(sum);
  }
};

// Item i of a range goes to leaf i mod kLeaves, and the leaves are then added by halves. The tree thus depends on
// the range's start alone: not on its address, the block size or the warp width.
inline constexpr uint32_t kLeaves = 256;

template <class T>
using Leaves = std::array<Summary<T>, kLeaves>;

// Adds up leaf(0) ... leaf(kLeaves - 1). Every thread of the block calls it and gets the result.
template <class Thread, class T, class Leaf>
LEVEE_HD Summary<T> FoldLeaves(const Thread& thread, Leaves<T>& shared, Leaf leaf) {
  ForEachInBlock(thread, kLeaves, [&](size_t i) { shared[i] = leaf(static_cast<uint32_t>(i)); });
  for (uint32_t half = kLeaves / 2; half > 0; half /= 2) {
    thread.SyncBlock();
    ForEachInBlock(thread, half, [&](size_t i) { shared[i].Add(shared[i + half]); });
  }
  thread.SyncBlock();
  const Summary<T> total = shared[0];
  thread.SyncBlock();
  return total;
}

// Summarises load(0) ... load(count - 1) without the values that are not finite. No other index is read.
template <class Thread, class T, class Load>
LEVEE_HD Summary<T> BlockSummary(const Thread& thread, Leaves<T>& shared, uint32_t count, Load load) {
  return FoldLeaves(thread, shared, [&](uint32_t leaf) {
    constexpr uint32_t kInFlight = 64 / sizeof(T);
    Summary<T> summary;
    size_t i = leaf;
    for (; i + size_t{kInFlight - 1} * kLeaves < count; i += size_t{kInFlight} * kLeaves) {
      std::array<T, kInFlight> values;
      LEVEE_UNROLL
      for (size_t k = 0; k < kInFlight; ++k) values[k] = load(i + k * kLeaves);
      LEVEE_UNROLL
      for (size_t k = 0; k < kInFlight; ++k) summary.Add(values[k]);
    }
    // A value that is not finite shows as an extreme, so the loop above needs no check of its own.
    if (!Usable(summary.min()) || !Usable(summary.max())) {
      summary = {};
      i = leaf;
    }
    for (; i < count; i += kLeaves) {
      const T value = load(i);
      if (Usable(value)) summary.Add(value);
    }
    return summary;
  });
}

}  // namespace levee::reduce
