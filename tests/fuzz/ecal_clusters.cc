// The pipeline ecal-clusters. The first byte says how the rest is read, since few random records are hits that touch.
#include <cmath>
#include <numeric>

#include "client/formats/readers/hit_table.h"
#include "kernels/ecal_clusters/pipeline.h"
#include "tests/fuzz/compared_run.h"
#include "tests/fuzz/memory_file.h"
#include "tests/mutation/ecal_samples.h"
#include "tests/support/ecal_hits.h"

namespace levee::fuzz {
namespace {

constexpr char kRecords = 'r';
constexpr char kTable = 't';
constexpr char kEmulatedPatch = 'g';
constexpr char kEndcapPatch = 'e';
constexpr char kBarrelPatch = 'b';  // So is every other byte.

// Each byte is the logarithm of a crystal's energy, from 0.03 GeV to past the limit. The barrel's patch lies across
// the ends of iphi and across ieta = 0, and the endcap's across its hole.
testing::Bytes PatchOf(std::string_view energies, bool barrel) {
  constexpr int kWidth = 24;
  testing::Hits hits;
  for (int place = 0; const char byte : energies.substr(0, size_t{kWidth} * kWidth)) {
    const int row = place / kWidth - 3, column = place++ % kWidth;
    const float energy = std::exp2(static_cast<float>(static_cast<uint8_t>(byte)) / 10 - 5);
    hits.push_back(barrel ? testing::BarrelHit(row < 0 ? row : row + 1, (column + 350) % 360 + 1, energy)
                          : testing::EndcapHit(38 + row, 30 + column, 1, energy));
  }
  return testing::BytesOf(hits);
}

testing::Bytes FirstEventOf(std::string_view text) {
  static const MemoryFile kFile;
  client::InputFile file(kFile.Holding(text));
  return testing::BytesOf(client::HitTable(file).Next().value_or(client::HitEvent()).hits);
}

}  // namespace

void RunInput(std::string_view input) {
  static ComparedRun run(ecal_clusters::ThePipeline(), ConditionsFiles());
  if (input.empty()) return;
  const std::string_view rest = input.substr(1);
  const testing::Bytes event = input[0] == kRecords ? testing::BytesOf(rest)
                               : input[0] == kTable ? FirstEventOf(rest)
                                                    : PatchOf(rest, input[0] != kEndcapPatch);
  const auto result =
      run({{"clustering", input.size() % 2 == 0 ? "hlt" : "offline"}}, event, input[0] == kEmulatedPatch);
  Require(testing::NonFiniteColumn(ecal_clusters::ThePipeline().schema(), result).empty(), "products are finite");
  std::map<uint32_t, double> shared;
  const std::vector<float> fractions = result.Column<float>("cluster_hits.fraction");
  for (size_t row = 0; const uint32_t detid : result.Column<uint32_t>("cluster_hits.detid"))
    Require((shared[detid] += fractions[row++]) < 1.0001, "no hit gives more than its energy");
  const std::vector<uint32_t> members = result.Column<uint32_t>("clusters.n_hits");
  Require(result.n_errors > 0 || std::reduce(members.begin(), members.end()) == fractions.size(),
          "every member has a row");
}

std::vector<std::string> Seeds() {
  const std::string patch = "(2<F<2(2<P<2(((((2<Z<2((" + std::string(30, '-') + "F<2(2<F";
  return {kBarrelPatch + patch, kEndcapPatch + patch, kEmulatedPatch + patch,
          kRecords + AsText(testing::Hits{testing::BarrelHit(1, 1, 50), testing::EndcapHit(20, 50, -1, 5)}),
          kTable + std::string("event,run,detid,energy,time,flags\n1,1,838861313,2.5,0,1\n1,1,0,,,\n2,1,0,1,1,1\n")};
}

}  // namespace levee::fuzz
