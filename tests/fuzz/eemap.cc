// The reader of CMS's EEMap.txt.
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/tables.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  Require(ecal::ReadEndcapMap(ecal::ImportEndcapMap(input)).size() == ecal::kEndcapCrystals,
          "an imported map is whole");
}

std::vector<std::string> Seeds() {
  return {"20 50 -1 1 1 1 1 1 1 1 1 1\n50 20 1 1 53 25 5 5 1 1 1 1\n",
          "\xEF\xBB\xBFTitle\r\n# note\r\n\r\n20\t51\t-1\t1\t2\t3\t4\t5\t1\t1\t1\t1\r\n"};
}

}  // namespace levee::fuzz
