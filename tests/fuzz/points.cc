// The readers of phase-space points: Les Houches events if the input looks like them, and else a table.
#include "client/formats/readers/lhe_reader.h"
#include "client/formats/readers/point_table.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/memory_file.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  static const MemoryFile kFile;
  client::InputFile file(kFile.Holding(input));
  uint64_t line = 0;
  if (client::LooksLikeLhe(file)) {
    client::LheReader reader(file);
    while (const std::optional<client::LheEvent> event = reader.Next()) {
      Require(event->line >= line, "events come in order");
      line = event->line;
    }
    Require(!reader.fault() || reader.fault()->limit > 0, "a cut event starts inside the file");
    return;
  }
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
  return {table, table + "\n",
          "<LesHouchesEvents version='3.0'>\n<!-- a -->\n<header>\n<slha>\nBLOCK MASS\n6 173\n</slha>\n</header>\n"
          "<init>\n1 2\n</init>\n<event n='1'>\n2 1 1.0 91 0.007 0.118\n2 -1 0 0 501 0 0 0 4D1 40 0 0 9\n"
          "24 1 1 2 0 0 +0 -0.0 0 80 80 0 9\n# b\n<rwgt>\n</rwgt>\n</event>\n</LesHouchesEvents>\n"};
}

}  // namespace levee::fuzz
