#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace levee::server {

// A FixedText can travel in a message between processes. Text beyond its capacity is cut.
template <size_t kCapacity>
class FixedText {
 public:
  FixedText() = default;
  explicit FixedText(std::string_view text) : size_(text.copy(letters_.data(), kCapacity)) {}
  std::string_view view() const { return {letters_.data(), std::min(size_, kCapacity)}; }

 private:
  std::array<char, kCapacity> letters_{};
  size_t size_ = 0;
};

}  // namespace levee::server
