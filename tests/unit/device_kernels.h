// Small kernels with which the tests look at the device and guard layers from inside.
#pragma once

#include "kernels/device/double_pack.h"
#include "kernels/device/launch.h"
#include "kernels/device/math.h"
#include "kernels/guard/append_buffer.h"

namespace levee::testing {

struct EvaluateMath {
  static constexpr int kThreads = 64;
  static constexpr float kTiny = 0x1p-135F;
  using Shared = NoShared;

  struct Values {
    float exp2;
    float log2;
    float reciprocal;
    float unfused;
    float quotient_of_root;
    float denormal;
    double wide_quotient_of_root;
  };

  Span<const std::array<float, 2>> inputs;
  Span<Values> values;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, inputs.size(), [&](size_t i) {
      const auto [x, y] = inputs[i];
      values[i] = {Exp2(x), Log2(y), Reciprocal(y), x * x - y * y, x / Sqrt(y), x * kTiny, x / Sqrt(double{y})};
    });
  }
};

// Appends 1 to `count`.
struct AppendNumbers {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  uint32_t count;
  Span<uint32_t> storage;
  uint32_t* demand;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, count, [&](size_t i) { AppendBuffer(storage, *demand).TryAppend(i + 1); });
  }
};

}  // namespace levee::testing
