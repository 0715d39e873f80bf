// The TPC's conditions files and its simulator.
#include <gmock/gmock.h>

#include <cmath>

#include "client/simulate/tpc/detector_layout.h"
#include "client/simulate/tpc/simulator.h"
#include "kernels/tpc/conditions/link_map.h"
#include "kernels/tpc/conditions/wiring_tables.h"
#include "kernels/tpc/pipeline.h"
#include "tests/support/refusal.h"
#include "tests/support/tpc_frames.h"

namespace levee::testing {
namespace {

using ::testing::HasSubstr;

std::string RefusalOf(const std::string& file, const std::string& text) {
  return Refusal([&] { tpc::CompileConditions({{file, text}}); });
}

TEST(TpcConditions, RefuseWhatIsMissingDoubledOrOutOfRange) {
  const std::string map = MadeUpTpcConditions().begin()->second;
  EXPECT_THAT(RefusalOf("tpc_link_map.csv", map.substr(0, map.rfind("9,19,79"))), HasSubstr("lacks row 151, pad 137"));
  EXPECT_THAT(RefusalOf("tpc_link_map.csv", map + "0,0,0,0,0\n"), HasSubstr("line 14562, column channel"));
  EXPECT_THAT(RefusalOf("tpc_link_map.csv", map + "0,15,0,0,0\n"), HasSubstr("column link"));
  const std::string gains = "sector,row,pad,gain\n0,0,0,1\n";
  EXPECT_THAT(RefusalOf("tpc_pad_gains.csv", gains + "0,0,0,1\n"), HasSubstr("line 3, column pad"));
  EXPECT_THAT(RefusalOf("tpc_pad_gains.csv", gains + "0,0,66,1\n"), HasSubstr("column pad"));
  EXPECT_THAT(RefusalOf("tpc_pad_gains.csv", gains + "0,0,1,2.5\n"), HasSubstr("column gain"));
  EXPECT_THAT(RefusalOf("tpc_pad_gains.csv", gains + "0,0,1,nan\n"), HasSubstr("column gain"));
}

TEST(TpcConditions, ImportWiringTablesByCardAndChip) {
  constexpr std::array<int, 5> kFirstCards{0, 15, 33, 51, 71};
  std::string table;
  for (int row = 0, count = 0; row < tpc::kRows; ++row) {
    const int region = tpc::RegionOf(row);
    if (row == tpc::RegionAt(region).first_row) count = 0;
    for (int pad = 0; pad < tpc::PadsIn(row); ++pad, ++count) {
      const int card = kFirstCards.at(region / 2) + count / 80;
      for (const int cell : {0, row, pad, 0, 0, 0, 0, 0, region, card, 0, region % 2 * 80 + count % 80, 0, 0}) {
        table.append(std::to_string(cell)).append("\t");
      }
      table.back() = '\n';
    }
  }
  const std::string map = tpc::ImportLinkMap({{"TABLE-IROC.txt", table}});
  EXPECT_THAT(map, HasSubstr("\n0,0,12,0,18\n"));  // Channel 18 of the card.
  EXPECT_THAT(map, HasSubstr("\n1,0,8,17,0\n"));   // Channel 80.
  EXPECT_EQ(tpc::WriteLinkMap(tpc::ReadLinkMap(map)), map);
  EXPECT_THAT(Refusal([&] {
                tpc::ImportLinkMap({{"TABLE-IROC.txt", table.substr(table.find('\n'))}});
              }),
              HasSubstr("lacks row 0, pad 0"));
}

// One stiff primary on each side: the clusters that carry its label have to lie on its line of flight.
TEST(TpcSimulator, PutsClustersWhereTheTruthSays) {
  for (const double eta : {0.4, -0.4}) {
    tpc::FrameOptions options = tpc::PpFrame(2, 1);
    options.model = {.dn_deta = 10,
                     .spread = tpc::CollisionModel::Spread::kNone,
                     .min_pt = 19,
                     .min_eta = eta,
                     .max_eta = eta + 0.1,
                     .min_phi = 0.24,
                     .max_phi = 0.25,
                     .first_time = 100,
                     .last_time = 100};
    options.threads = 1;
    const tpc::SimulatedFrame frame = tpc::SimulateFrame(options);
    options.threads = 2;
    EXPECT_TRUE(tpc::SimulateFrame(options).pages == frame.pages);

    const auto cpu = OpenBackend("cpu");
    Runner runner(*cpu, tpc::ThePipeline());
    const EventResult result = runner.Run(runner.NewTask({}, {"digits", "clusters"}), {&frame.pages, 1})[0];
    EXPECT_EQ(result.n_errors, 0);
    EXPECT_EQ(TpcRows(result, "digits").size(), frame.digits);

    const tpc::Particle& particle = frame.particles.at(0);
    int on_track = 0;
    for (const Numbers& row : TpcRows(result, "clusters")) {
      const auto sector = static_cast<int>(row[0]);
      const auto number = static_cast<int>(row[1]);
      const tpc::Cluster cluster{static_cast<uint32_t>(row[2]), static_cast<uint16_t>(row[3])};
      if (tpc::LabelsOf(frame.sectors.at(sector), number, cluster).label != 0) continue;
      const double x = tpc::RowX(number);
      const double y = tpc::PadY(sector, number, cluster.pad());
      const double z = tpc::SideOf(sector) * (250 - (cluster.time() - particle.t0 - 1) * 0.515);
      const double radius = std::hypot(x, y);
      const double bend = -particle.charge * 0.0015 * radius / 2 / particle.pt;
      const double across = (std::atan2(y, x) + tpc::SectorAngle(sector) - particle.phi - bend) * radius;
      on_track += std::abs(across) < 0.4 && std::abs(z - particle.vz - radius * std::sinh(particle.eta)) < 0.4 ? 1 : 0;
    }
    EXPECT_GT(on_track, 130) << eta;
  }
}

TEST(TpcSimulator, PagesCanGetTheirPaddingLater) {
  tpc::FrameOptions options = tpc::PpFrame(2, 1);
  const Bytes padded = tpc::SimulateFrame(options).pages;
  options.encoding.padded = false;
  const Bytes unpadded = tpc::SimulateFrame(options).pages;
  EXPECT_LT(unpadded.size(), padded.size() / 10);

  Bytes later;
  tpc::ForEachPadded(unpadded,
                     [&](std::span<const std::byte> page) { later.insert(later.end(), page.begin(), page.end()); });
  EXPECT_TRUE(later == padded);
  EXPECT_TRUE(tpc::InDetectorLayout(unpadded, 0, 2, /*padded=*/false) == tpc::InDetectorLayout(padded, 0, 2));
}

}  // namespace
}  // namespace levee::testing
