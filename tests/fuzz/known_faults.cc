// The reader of known_faults.csv.
#include "server/conditions/known_faults.h"

#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  const server::KnownFaults known(input);
  for (const ErrorInfo& info : ErrorTable()) {
    const bool listed = known.Has({.kind = info.kind, .fed = 611, .tower = 8});
    Require(!listed || (info.severity != Severity::kFatal && !info.overflow), "no lost event passes as known");
  }
}

std::vector<std::string> Seeds() {
  return {
      "kind,fed,tower,strip,crystal,detid,comment\ngain_zero,611,8,,,838865959,\"dead, since May\"\ncrc16,611,,,,,\n",
      "Kind;Sector;Row;Vertex;Parameter\r\nnot_finite;-1;-1;;\r\n", "kind\tfed\nfrd_size\t611\n"};
}

}  // namespace levee::fuzz
