// The inputs that cost each pipeline most for their size, each with a usual input to compare it with.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "tests/support/runner.h"

namespace levee::bench {

enum SizeClass { kSmall, kModerate, kLargest, kSizeClasses };

// The events of an input run as one batch.
struct Input {
  Options options;
  std::vector<testing::Bytes> events;

  size_t bytes() const;
};

struct WorstCase {
  const Pipeline* pipeline;
  std::string name;
  std::array<size_t, kSizeClasses> bytes;
  // Each function makes an input of about this many bytes. The worst input may be smaller where its pattern ends.
  std::function<Input(size_t bytes)> worst;
  std::function<Input(size_t bytes)> usual;
};

std::vector<WorstCase> WorstCases();

}  // namespace levee::bench
