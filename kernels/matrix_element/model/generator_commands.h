// Decides from the commands in an LHE file's header whether Levee's value is the one that made the file's events.
#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/matrix_element/model/process.h"

namespace levee::matrix_element {

// These processes must get no value, since they were generated with another model or other diagrams.
struct Unsupported {
  void RefuseAll(const std::string& why) {
    shapes.set();
    notices.push_back(why + ", so no event of the file is evaluated");
  }

  std::bitset<kShapes> shapes;
  uint32_t species = 0;  // This mask has a bit for each PDG id that is refused.
  std::vector<std::string> notices;
};

// `commands` are MadGraph's, one a line, without comments or continued lines. The lines "madspin" and "set polbeam1 X"
// stand for what the header's other elements say. A process line that cannot be honoured costs every shape that it may
// have generated, since labels and process ids are not followed.
Unsupported CheckGeneratorCommands(std::string_view commands);

}  // namespace levee::matrix_element
