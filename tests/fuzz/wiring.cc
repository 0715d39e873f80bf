// The reader of ALICE's wiring tables.
#include "kernels/tpc/conditions/link_map.h"
#include "kernels/tpc/conditions/wiring_tables.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  tpc::ReadLinkMap(tpc::ImportLinkMap({{std::string(tpc::kWiringTables[0]), std::string(input)}}));
}

std::vector<std::string> Seeds() { return {"0 0 0 0 0 0 0 0 0 0 0 0 0 0\n1 151 3 0 0 0 0 0 9 90 0 159 0 0\n"}; }

}  // namespace levee::fuzz
