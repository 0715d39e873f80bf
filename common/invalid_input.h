#pragma once

#include <stdexcept>

namespace levee {

// Reports a request, option or file that its author has to mend. The message stands alone and names the cause.
class InvalidInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace levee
