// TPC tracks and compressed clusters through the command and the library.
#include <gmock/gmock.h>

#include "client/library/client.h"
#include "client/library/decompress.h"
#include "tests/client/command_fixture.h"

namespace levee::testing {
namespace {

using ::testing::ContainsRegex;

class TpcTracksCommand : public ScratchTest {
 protected:
  std::string Frame() {
    const Arguments generate{"generate", "tpc", "--out", Path("a.raw"), "--collisions", "3", "--truth", "charges"};
    EXPECT_TRUE(Ends(Levee(generate), 0));
    return Path("a.raw");
  }

  Outcome Submit(const ServerProcess& server, const Arguments& more, const char* out = "out") const {
    return Levee(Arguments{"submit", "tpc", "--server", server.address(), "--out", Path(out)} + more);
  }
};

TEST_F(TpcTracksCommand, DecompressGivesTheClustersOfEachWholeFrame) {
  const ServerProcess server;
  const std::string frame = Frame();
  const std::string without_clusters = Write("nothing.raw", std::string(64, '\0'));
  ASSERT_TRUE(Ends(Submit(server, {frame, without_clusters, frame}), 0));
  const auto decompress = [&](const std::string& file) { return Levee({"decompress", file, "--out", Path("back")}); };
  const std::string stream = Read("out/compressed.bin"), clusters = Read("out/clusters.csv");
  EXPECT_TRUE(Ends(decompress(Write("all.bin.gz", stream)), 0, "event 2: "));
  EXPECT_TRUE(Read("back/clusters.csv") == clusters);

  EXPECT_TRUE(Ends(decompress(Write("cut.bin", stream.substr(0, stream.size() - 1))), 1, "is cut"));
  const std::string first_frame = clusters.substr(0, clusters.find("\n2,") + 1);
  EXPECT_TRUE(Read("back.incomplete-1/clusters.csv") == first_frame);
  EXPECT_TRUE(Ends(decompress(Write("twice.bin", stream + stream)), 1, "two frames have the number 0"));
  EXPECT_TRUE(Ends(Levee({"decompress", Path("twice.bin"), "--out", Path("out")}), 2, "holds the results of a job"));
  EXPECT_TRUE(Ends(decompress(frame), 1, "a.raw, at byte 0: this is not a stream"));
  EXPECT_TRUE(Ends(decompress(Write("empty.bin", "")), 1, "is empty"));
  EXPECT_TRUE(Read("back/clusters.csv") == clusters);

  const auto submit = [&](const std::string& file) {
    return Levee({"submit", "tpc-decompress", file, "--server", server.address(), "--strict"});
  };
  EXPECT_TRUE(Ends(submit(Path("all.bin.gz")), 0, "3 ok"));
  EXPECT_TRUE(Ends(submit(Path("cut.bin")), 3, "stream_size"));
  EXPECT_TRUE(Ends(submit(frame), 1, "a.raw, at byte 0: this is not a stream"));
  EXPECT_TRUE(Ends(submit(SourceDir() / "tests/client/tpc_version_1.bin"), 1, "levee decompress"));

  client::Client client({.servers = {server.address()}});
  const std::string pages = Read("a.raw");
  const client::Result result =
      client.Open({.pipeline = "tpc"}).Submit({{.event = 9}, std::as_bytes(std::span(pages))}).get();
  const tpc::DecompressedFrame back = client::DecompressClusters(result);
  EXPECT_EQ(back.event, 9);
  EXPECT_TRUE(
      std::ranges::equal(back.clusters, result.table("clusters").values<uint16_t>("q_tot"), {}, &tpc::Cluster::q_tot));
}

// The file is what the first release wrote, lossless and rounded. Never make it again.
TEST_F(TpcTracksCommand, DecompressReadsVersion1) {
  ASSERT_TRUE(
      Ends(Levee({"decompress", SourceDir() / "tests/client/tpc_version_1.bin", "--renumber", "--out", Path("")}), 0));
  std::string text = Read("clusters.csv");
  // Both frames were stored with the number 0.
  for (size_t at = 0; (at = text.find("\n1,", at)) != std::string::npos;) text[++at] = '0';
  EXPECT_EQ(crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()), 0x4A6CD39AU);
}

TEST_F(TpcTracksCommand, EveryBufferHealsInTheReserve) {
  const std::string frame = Frame();
  ASSERT_TRUE(Ends(Submit(ServerProcess(), {frame}, "whole"), 0, "1 ok"));
  for (const std::string buffer : {"row_seeds", "sector_seeds", "candidates", "candidate_hits", "sector_tracks",
                                   "pieces", "tracks", "track_hits", "compressed"}) {
    const ServerProcess server({.config = "pipelines { name: 'tpc' buffers { name: '" + buffer + "' capacity: 1 } }"});
    ASSERT_TRUE(Ends(Submit(server, {frame}), 0, "1 recovered")) << buffer;
    EXPECT_THAT(Project(ReadRows(Path("out/errors.csv")), {"kind"}), ::testing::Each(buffer + "_overflow"));
    for (const std::string file : {"tracks.csv", "track_clusters.csv", "compressed.bin"}) {
      EXPECT_TRUE(Read("out/" + file) == Read("whole/" + file)) << buffer << ": " << file;
    }
  }
}

TEST_F(TpcTracksCommand, CompareJudgesTheTracksOfOneFrame) {
  const ServerProcess server;
  const Arguments compare{"compare", Path("out"), "--truth", Frame()};
  EXPECT_TRUE(Ends(Levee(compare), 1, "out does not exist"));
  ASSERT_TRUE(Ends(Submit(server, {Path("a.raw")}), 0));
  EXPECT_THAT(Levee(compare).out, ContainsRegex("efficiency, reference +100.00%"));
  EXPECT_TRUE(Ends(Levee(compare + Arguments{"--subset"}), 2, "--truth"));

  const std::string hits = Read("out/track_clusters.csv");
  Write("out/track_clusters.csv", hits.substr(0, hits.rfind("\n0,") + 1));
  EXPECT_TRUE(Ends(Levee(compare), 1, "clusters in"));
  ASSERT_TRUE(Ends(Submit(server, {Path("a.raw"), Path("a.raw")}), 0));
  EXPECT_TRUE(Ends(Levee(compare), 1, "name each frame"));
}

TEST_F(TpcTracksCommand, CompareGivesO2sTracksTheirPublishedFigures) {
  LEVEE_SKIP_WITHOUT_SHARED();
  const std::filesystem::path truth = SharedDir() / "tpc/data/pp";
  for (const std::string table : {"tracks", "track_clusters"}) {
    Write("o2/" + table + ".csv", ReadFile(truth / ("o2_" + table + ".csv.gz")));
  }
  const Outcome outcome = Levee({"compare", Path("o2"), "--truth", truth});
  for (const char* figure : {"(196 of 196)", "(9 of 196)", "(43 of 332)", "0.75%  (bias -0.14%)", "144.2"}) {
    EXPECT_TRUE(Ends(outcome, 0, figure));
  }
  Write("o2/clusters.csv", "sector,row,time_packed,pad_packed\n0,0,0,0\n");
  EXPECT_TRUE(Ends(Levee({"compare", Path("o2"), "--truth", truth}), 1, "do not have the same clusters"));
}

}  // namespace
}  // namespace levee::testing
