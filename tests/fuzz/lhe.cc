// The reader of Les Houches events and of their header, and the copy of the file that gets further weights.
#include "client/formats/readers/lhe_reader.h"
#include "client/formats/tables/lhe_weights.h"
#include "common/invalid_input.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/memory_file.h"

namespace levee::fuzz {
namespace {

// Returns the weight of each event that can be read.
std::vector<double> WeightsIn(const std::string& path) {
  client::InputFile file(path);
  client::LheReader reader(file);
  std::vector<double> weights;
  for (uint64_t line = 0; const std::optional<client::LheEvent> event = reader.Next(); line = event->line) {
    Require(event->line >= line, "events come in order");
    if (event->problem.empty()) weights.push_back(event->weight);
  }
  Require(!reader.fault() || reader.fault()->limit > 0, "a cut event starts inside the file");
  return weights;
}

void CopyWithWeight(const std::string& path, const std::string& copy) {
  client::InputFile file(path);
  client::LheReader reader(file);
  client::LheWeightWriter writer(path, copy);
  std::optional<client::LheEvent> event = reader.Next();
  writer.Declare(reader.landmarks(), std::array{std::string("card")});
  for (; event; event = reader.Next()) writer.Add(event->weight_place, std::array{0.5});
  writer.Close();
}

}  // namespace

void RunInput(std::string_view input) {
  static const MemoryFile kFile;
  static const MemoryFile kCopy;
  const std::string& path = kFile.Holding(input);
  const std::string& copy = kCopy.Holding("");
  const std::string weights = AsText(WeightsIn(path));
  CopyWithWeight(path, copy);
  try {
    Require(AsText(WeightsIn(copy)) == weights, "a copy with further weights has the same events");
  } catch (const InvalidInput& refusal) {
    Require(false, std::string("a copy can be read, but: ") + refusal.what());
  }
}

std::vector<std::string> Seeds() {
  const auto file = [](const std::string& header, const std::string& weights) {
    return "<LesHouchesEvents version='1.0'>\n<!-- a -->\n" + header +
           "\n<init>\n1 2\n</init>\n<event n='1'>\n4 1 1.0 91 0.007 0.118\n2 -1 0 0 501 0 0 0 4D1 40 0 0 9\n"
           "-1 -1 0 0 0 501 0 0 -40 40 0 0 9\n24 2 1 2 0 0 +0 -0.0 0 80 80 0 9\n-11 1 3 3 0 0 0 0 0 80 0 0 9\n# b\n" +
           weights + "</event>\n</LesHouchesEvents>\n";
  };
  return {
      file("", ""),
      file("<header>\n<slha>\nBLOCK MASS\n6 173\nDECAY 6 1.5\n</slha>\n<initrwgt>\n</initrwgt></header>",
           "<rwgt>\n</rwgt>\n"),
      file("<MG5ProcCard><![CDATA[\ngenerate p p > w\\\n+\nset gauge unitary\n]]></MG5ProcCard><madspin></madspin>",
           "<weights>1 2</weights>"),
      file("<MGProcCard>\npp>(W+>e+ve) @1\nQED=2\nsm\nP uu~d\n</MGProcCard><MGRunCard>0 = polbeam1</MGRunCard>", "")};
}

}  // namespace levee::fuzz
