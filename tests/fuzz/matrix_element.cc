// The first line names a process and the rest is a parameter card; or the input is an event with its own ids; or it is
// the commands of an LHE file's header, which start with "import".
#include <cmath>
#include <cstring>

#include "common/text/words.h"
#include "kernels/device/simd_width.h"
#include "kernels/matrix_element/model/process_line.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/matrix_element_points.h"

namespace levee::fuzz {
namespace {

namespace me = matrix_element;

void Evaluate(testing::MatrixElements& elements, const std::string& process, const testing::PhasePoint& point,
              std::string_view commands = "") {
  // The widest tolerance lets the most into the recursion.
  const testing::EventResult result =
      elements.Run(process, {point}, {{"tolerance", "1"}, {"lhe_commands", std::string(commands)}}).at(0);
  const std::vector<double> values = result.Column<double>("matrix_elements.me2");
  Require(values.size() + result.n_errors == 1, "a point has a value or an error");
  Require(values.empty() || std::isfinite(values[0]), "a value is finite");
}

}  // namespace

void RunInput(std::string_view input) {
  static const std::unique_ptr<Device> kDevice = OpenDevice(Backend::kCpu);
  LimitSimdWidth(1);  // Wider packs are compiled without sanitizers.
  static testing::MatrixElements built_in(*kDevice);
  if (input.starts_with("import")) {
    for (const char* process : {"u d > u d", "u u~ > e+ e- e+ e-", "g g > b w+ t~"})
      Evaluate(built_in, "", testing::WithIds(testing::RandomPoints(process, 1)[0], me::ParseProcess(process)), input);
    return;
  }
  if (input.find('\0') != std::string_view::npos) {
    testing::PhasePoint point(input.size() / sizeof(double));
    if (!point.empty()) std::memcpy(point.data(), input.data(), point.size() * sizeof(double));
    return Evaluate(built_in, "", point);
  }
  const std::string process(TakeLine(input));
  const std::vector<int> ids = me::ParseProcess(process);
  Require(ids.size() > me::kMaxParticlesOfPart || me::ParseProcess(me::ProcessName(ids)) == ids,
          "a process reads back");
  testing::MatrixElements elements(*kDevice, input);
  if (ids.size() > me::kFewestParticles) Evaluate(elements, process, testing::RandomPoints(process, 1, 3000)[0]);
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds{
      "import model sm-no_b_mass\ndefine v = z | a\ngenerate p p > j j QED^2==2 @1\nadd process p p > v > l+ l- l+ l-",
      "import model sm\nset gauge unitary\ngenerate p p > t t~, t > b w+\nadd process p p > z z, z > l+ l- / h"};
  for (const std::string process : {"g g > t t~", "g d > t t~ w- u", "e+ e- > mu+ mu-", "21 21 21 21 21",
                                    "u d > u d h QED<=3 $$ w+", "g g > t t~, (t > b w+, w+ > e+ ve)"}) {
    seeds.push_back(process + "\n" + std::string(me::BuiltInCard()));
    seeds.push_back(AsText(testing::WithIds(testing::RandomPoints(process, 1)[0], me::ParseProcess(process))));
  }
  return seeds;
}

}  // namespace levee::fuzz
