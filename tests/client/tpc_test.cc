// TPC frames through the command and a running server.
#include <gmock/gmock.h>

#include <array>

#include "client/library/client.h"
#include "client/simulate/tpc/encoder.h"
#include "kernels/tpc/format.h"
#include "tests/client/command_fixture.h"

namespace levee::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

// Every digit is a peak and a cluster.
std::string IsolatedDigits(int sector, uint32_t count) {
  std::vector<tpc::SectorDigit> digits;
  for (uint32_t i = 0; i < count; ++i) {
    digits.push_back({i / 100 * 2, static_cast<uint8_t>(i / 25 % 4), static_cast<uint8_t>(i % 25 * 2), 400});
  }
  return BytesOf(tpc::EncodeSector(sector, digits, {}));
}

// It has 500 clusters, in its first chunk and in its last, and pages of a monitor between.
std::string LargeFrame() {
  std::string frame = IsolatedDigits(0, 300);
  std::string monitor = IsolatedDigits(1, 0).substr(0, tpc::kPageBytes);
  monitor[tpc::rdh::kDetectorField] = tpc::kIdcField;
  while (frame.size() < 33 << 20) frame += monitor;
  return frame + IsolatedDigits(35, 200);
}

class TpcCommand : public ScratchTest {
 protected:
  Outcome Save(const ServerProcess& server, const std::string& file, const std::string& out,
               const Arguments& more = {}) {
    return Levee(
        Arguments{"submit", "tpc", file, "--option", "sectors=any", "--server", server.address(), "--out", Path(out)} +
        more);
  }
  std::vector<std::string> Saved(const std::string& table, const Arguments& columns) {
    return Project(ReadRows(Path(table + ".csv")), columns);
  }
  std::vector<Row> OutsideSector(const std::string& sector, const std::string& out) {
    std::vector<Row> rows = ReadRows(Path(out + "/clusters.csv"));
    std::erase_if(rows, [&](const Row& row) { return row.at("sector") == sector; });
    return rows;
  }
};

TEST_F(TpcCommand, GeneratesAFrameWithItsTruthAndItsDamage) {
  const ServerProcess server;
  const Arguments generate{"generate", "tpc",     "--collisions", "2",    "--first-orbit",
                           "640",      "--truth", "charges",      "--out"};
  const Outcome made = Levee(generate + Arguments{Path("clean.raw")});
  ASSERT_TRUE(Ends(Save(server, Path("clean.raw"), "clean", {"--tables", "digits"}), 0, "1 ok"));
  EXPECT_TRUE(Ends(made, 0, " " + std::to_string(Saved("clean/digits", {"adc"}).size()) + " digits"));
  EXPECT_TRUE(Ends(made, 0, " " + std::to_string(Saved("clean.raw.particles", {"pt"}).size()) + " particles"));
  EXPECT_FALSE(Saved("clean.raw.charges", {"particle"}).empty());

  ASSERT_TRUE(Ends(Levee(generate + Arguments{Path("bad.raw"), "--damage", "page_orbit,pad_range,page_truncated"}), 0));
  EXPECT_TRUE(Ends(Save(server, Path("bad.raw"), "bad", {"--strict", "--first-orbit", "640", "--orbits", "2"}), 3));
  EXPECT_THAT(Saved("bad/errors", {"kind"}), UnorderedElementsAre("page_orbit", "pad_range", "page_truncated"));
  EXPECT_TRUE(Ends(Levee(generate + Arguments{Path("dense.raw"), "--zs-version", "4"}), 2, "tpc_link_map.csv"));
  const std::string earlier = Read("clean/digits.csv");
  EXPECT_TRUE(Ends(Save(server, Write("empty.raw", ""), "clean"), 1, "it is empty"));
  EXPECT_TRUE(Read("clean/digits.csv") == earlier);
  EXPECT_TRUE(Ends(Save(server, Path("clean.raw"), "long", {"--orbits", "257"}), 2, "from 1 to 256"));

  ASSERT_TRUE(Ends(Levee({"generate", "tpc", "--collisions", "1", "--out", Path("clean.raw"), "--force"}), 0));
  EXPECT_FALSE(std::filesystem::exists(Path("clean.raw.charges.csv"))) << "it is of another frame";
}

TEST_F(TpcCommand, IsolatedDigitsAreRecoveredOrCostOnlyTheirSector) {
  const std::string file = Write("frame.raw", IsolatedDigits(2, 50) + IsolatedDigits(9, 2000) + IsolatedDigits(30, 70));
  const auto with_reserve = [](const std::string& peaks) {
    return ServerOptions{"pipelines { name: 'tpc' buffers { name: 'peaks' capacity: 200 reserve: " + peaks + " } }"};
  };
  const Arguments fields{"kind", "sector", "row", "value", "limit", "recovered"};
  ASSERT_TRUE(Ends(Save(ServerProcess(with_reserve("2000")), file, "whole"), 0, "1 recovered"));
  EXPECT_EQ(Saved("whole/clusters", {"row"}).size(), 2120);
  EXPECT_THAT(Saved("whole/errors", fields), ElementsAre("peaks_overflow,9,0,2000,200,1"));

  const ServerProcess tight(with_reserve("1999"));
  for (const std::string out : {"first", "second"}) ASSERT_TRUE(Ends(Save(tight, file, out), 0, "1 degraded"));
  EXPECT_THAT(Saved("first/errors", fields), ElementsAre("peaks_overflow,9,3,2000,1999,0"));
  EXPECT_EQ(Saved("first/clusters", {"row"}).size(), 1620);
  EXPECT_TRUE(Read("first/clusters.csv") == Read("second/clusters.csv"));
  EXPECT_TRUE(OutsideSector("9", "first") == OutsideSector("9", "whole"));
}

TEST_F(TpcCommand, ALargeFrameGoesOverOneConnectionOrSeveralOrIsRefusedWithTheSetting) {
  const std::string file = Write("frame.raw", LargeFrame());
  const ServerProcess server({.config = "max_message_mib: 1"});
  for (const std::string connections : {"1", "3"}) {
    ASSERT_TRUE(Ends(Save(server, file, connections, {"--connections", connections}), 0, "1 ok"));
    EXPECT_EQ(Saved(connections + "/clusters", {"row"}).size(), 500);
  }
  EXPECT_TRUE(Read("1/clusters.csv") == Read("3/clusters.csv"));
  EXPECT_EQ(server.Metric({"levee_requests_total", "tpc"}), 2);
  EXPECT_TRUE(Ends(Save(ServerProcess({.config = "input_pool_mib: 64"}), file, "none"), 1, "Raise input_pool_mib"));
}

TEST_F(TpcCommand, ALargeAnswerIsTheSameInStripes) {
  const std::string file = Path("frame.raw");
  ASSERT_TRUE(
      Ends(Levee({"generate", "tpc", "--system", "pbpb", "--collisions", "2", "--orbits", "4", "--out", file}), 0));
  const ServerProcess server;
  const std::string frame = Read("frame.raw");
  const auto digits_over = [&](int connections) {
    client::Client client({.servers = {server.address()}, .connections = connections});
    const client::Result result =
        client.Open({.pipeline = "tpc", .tables = {"digits"}}).Submit({{}, std::as_bytes(std::span(frame))}).get();
    std::string bytes;
    for (const client::Column& column : result.table("digits").columns)
      bytes.append(reinterpret_cast<const char*>(column.bytes.data()), column.bytes.size());
    return bytes;
  };
  const std::string striped = digits_over(3);
  EXPECT_GT(striped.size(), 4 << 20);
  EXPECT_TRUE(striped == digits_over(1));
  EXPECT_EQ(server.Metric({"levee_requests_total", "tpc"}), 2) << "the stripes failed, and the frame was sent again";
}

// gRPC takes turns between the addresses of one name, as a balancer would.
TEST_F(TpcCommand, BehindABalancerALargeFrameFallsBackToOneStream) {
  const std::array<ServerProcess, 2> servers{ServerProcess(), ServerProcess()};
  client::Client client({.servers = {"ipv4:" + servers[0].address() + "," + servers[1].address()}});
  const std::string frame = LargeFrame();
  const client::Submitter job =
      client.Open({.pipeline = "tpc", .tables = {"clusters"}, .options = {{"sectors", "any"}}});
  for (int round = 0; round < 2; ++round) {
    const client::Result result = job.Submit({{}, std::as_bytes(std::span(frame))}).get();
    EXPECT_EQ(result.table("clusters").values<uint8_t>("row").size(), 500);
  }
  const auto requests = [&](const std::string& outcome) {
    const std::vector<std::string> words{"levee_requests_total", "tpc", "outcome=\"" + outcome};
    return servers[0].Metric(words) + servers[1].Metric(words);
  };
  EXPECT_EQ(requests("cancelled"), 1) << "only the first upload is spread";
  EXPECT_EQ(requests("invalid"), 0);
  EXPECT_EQ(requests("ok"), 2);
}

}  // namespace
}  // namespace levee::testing
