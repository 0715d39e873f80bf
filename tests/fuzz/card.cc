// The reader of parameter cards.
#include <cmath>

#include "kernels/matrix_element/model/param_card.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  namespace me = matrix_element;
  const me::ParamCard card = me::ReadParamCard("card", input);
  for (size_t parameter = 0; parameter < card.values.size(); ++parameter)
    Require(std::isfinite(card.ValueOf(static_cast<me::Parameter>(parameter))), "a value that is used is finite");
  Require(std::isfinite(card.WMass().value_or(0)), "the W's mass is finite, if there is one");
}

std::vector<std::string> Seeds() {
  return {std::string(matrix_element::BuiltInCard()),
          "Block mass Q= 1\r\n6 1.73D+02 # MT\r\nDECAY 6 Auto\r\n1 2 5 24\r\n"};
}

}  // namespace levee::fuzz
