// The reader of tables of phase-space points.
#include "client/formats/readers/point_table.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/memory_file.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  static const MemoryFile kFile;
  client::InputFile file(kFile.Holding(input));
  const bool named = input.size() % 2 == 0;
  client::PointTable table(file, named ? std::vector{2, -1, 24} : std::vector<int>());
  while (const std::optional<client::PointRow> row = table.Next()) {
    Require(row->numbers.size() == (named ? 13 : 1 + 5 * row->ids.size()), "a point is whole particles");
  }
}

std::vector<std::string> Seeds() {
  const std::string table =
      "event,alpha_s,E1,px1,py1,pz1,E2,px2,py2,pz2,E3,px3,py3,pz3,pdg1,pdg2,pdg3\n"
      "7,0.1,40,0,0,40,40,0,0,-40,80,0,0,0,2,-1,24\n";
  return {table, table + "\n"};
}

}  // namespace levee::fuzz
