// The readers of known_faults.csv and of intervals.csv, which their columns tell apart.
#include "server/conditions/intervals.h"
#include "server/conditions/known_faults.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  if (input.find("first_run") != std::string_view::npos) {
    const server::Intervals intervals(input, std::array<std::string_view, 2>{"a.csv", "b.csv"}, {});
    for (const server::Interval* row : intervals.At({7, 2}, intervals.row_counts())) {
      Require(row == nullptr || row->start <= server::Moment{7, 2}, "no row holds before its start");
      Require(row == nullptr || !(row->path.starts_with('/') || row->path.starts_with("../")), "paths stay inside");
    }
    return;
  }
  const server::KnownFaults known(input);
  for (const ErrorInfo& info : ErrorTable()) {
    const bool listed = known.Has({.kind = info.kind, .fed = 611, .tower = 8});
    Require(!listed || (info.severity != Severity::kFatal && !info.overflow), "no lost event passes as known");
  }
}

std::vector<std::string> Seeds() {
  return {
      "kind,fed,tower,strip,crystal,detid,comment\ngain_zero,611,8,,,838865959,\"dead, since May\"\ncrc16,611,,,,,\n",
      "Kind;Sector;Row;Vertex;Parameter\r\nnot_finite;-1;-1;;\r\n", "kind\tfed\nfrd_size\t611\n",
      "record,first_run,first_lumi,path\na.csv,7,1,x/../y.csv\na.csv,7,3,\nb.csv,1,0,z\n"};
}

}  // namespace levee::fuzz
