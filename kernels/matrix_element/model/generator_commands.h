// Reads the commands in an LHE file's header, which say with which model and diagrams its events were made.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/matrix_element/model/param_card.h"
#include "kernels/matrix_element/model/process_line.h"

namespace levee::matrix_element {

struct GeneratorCommands {
  void RefuseAll(const std::string& why) {
    refuses_all = true;
    notices.push_back(why + ", so no event of the file is evaluated");
  }

  bool refuses_all = false;
  // Each line has an id. One that cannot be read has no pattern, and may have generated any event.
  std::vector<ProcessLine> lines;
  // The name of the model says that these parameters are 0, and that these are not.
  ParameterSet zero = 0, not_zero = 0;
  std::string model = "sm";
  std::vector<std::string> notices;
};

// `commands` are MadGraph's, one a line, without comments or continued lines. The lines "madspin" and "set polbeam1 X"
// stand for what the header's other elements say. `five_flavours` is set if the card has a massless b quark.
GeneratorCommands ReadGeneratorCommands(std::string_view commands, bool five_flavours);

}  // namespace levee::matrix_element
