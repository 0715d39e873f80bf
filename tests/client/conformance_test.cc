// `levee submit` against the reference results, through a running server.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>

#include "client/io/frd_file.h"
#include "client/simulate/tpc/detector_layout.h"
#include "kernels/tpc/format.h"
#include "tests/client/command_fixture.h"

namespace levee::testing {
namespace {

using ::testing::ElementsAreArray;
using ::testing::IsEmpty;

// Damage that CMSSW lets through, so that the reference has no rows for it.
constexpr std::array<std::string_view, 5> kOwnKinds{"crc16", "fragment_stub", "block_takes_trailer", "block_length",
                                                    "leftover_words"};

std::string Reference(const std::string& name) { return SharedDir() / "ecal/data" / name; }

// The digest of the reference's table `feds`, as rows of event, fed, n_digis and digi_crc32c.
std::vector<std::string> DigestByFed(const std::vector<Row>& digis) {
  constexpr size_t kDigiBytes = sizeof(uint32_t) + 10 * sizeof(uint16_t);
  std::map<std::string, std::string> packed;
  for (const Row& digi : digis) {
    std::string& bytes = packed[digi.at("event") + "," + digi.at("fed")];
    bytes += BytesOf<uint32_t>({static_cast<uint32_t>(std::stoul(digi.at("detid")))});
    for (int i = 0; i < 10; ++i)
      bytes += BytesOf<uint16_t>({static_cast<uint16_t>(std::stoul(digi.at("s" + std::to_string(i))))});
  }
  std::vector<std::string> digest;
  for (const auto& [key, bytes] : packed) {
    digest.push_back(key + "," + std::to_string(bytes.size() / kDigiBytes) + "," +
                     std::to_string(Crc32c(std::as_bytes(std::span(bytes)))));
  }
  std::ranges::sort(digest);
  return digest;
}

class SubmitConformance : public ScratchTest, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override { LEVEE_SKIP_WITHOUT_SHARED(); }

  static std::string Expected(const std::string& kind) { return Reference(GetParam() + ("." + kind) + ".csv.gz"); }

  void ExpectDigis() {
    const std::vector<Row> digis = ReadRows(Path("out/digis.csv"));
    std::vector<Row> feds = ReadRows(Expected("feds"));
    std::erase_if(feds, [](const Row& fed) { return fed.at("n_digis") == "0"; });
    std::vector<std::string> digest = Project(feds, {"event", "fed", "n_digis", "digi_crc32c"});
    std::ranges::sort(digest);
    EXPECT_THAT(DigestByFed(digis), ElementsAreArray(digest));
    if (!std::filesystem::exists(Expected("digis"))) return;
    const Arguments order{"event", "detid"};
    EXPECT_TRUE(Project(digis, order) == Project(ReadRows(Expected("digis")), order));
    EXPECT_TRUE(Ends(Levee({"compare", Path("out"), Expected("digis")}), 0, "agrees"));
  }

  // For some files the reference has only a sample of the crystals.
  void ExpectReconstruction() {
    if (!std::filesystem::exists(Expected("rechits"))) return;
    const bool sample = GetParam() == std::string("full_readout") || GetParam() == std::string("variants");
    // The reference has the columns of all three tables in one.
    const std::string fit = "amplitude,pedestal,uncalib_flags,", hit = "jitter,jitter_error,energy,time,flags,";
    const std::string pileup = "a_m5,a_m4,a_m3,a_m2,a_m1,a_p1,a_p2,a_p3,a_p4,";
    const std::map<std::string, std::string> absent{
        {"amplitudes", hit + pileup}, {"pileup", fit + hit + "chi2,"}, {"rechits", fit + pileup}};
    for (const auto& [table, columns] : absent) {
      const Arguments compare{
          "compare",  Path("out/" + table + ".csv"), Expected("rechits"), "--tolerances", "ecal-float",
          "--ignore", columns + "iterations"};
      EXPECT_TRUE(Ends(Levee(sample ? compare + Arguments{"--subset"} : compare), 0, "agrees"));
    }
  }

  void ExpectErrors() {
    std::vector<Row> errors = ReadRows(Path("out/errors.csv"));
    std::erase_if(errors, [](const Row& error) { return std::ranges::count(kOwnKinds, error.at("kind")) > 0; });
    const Arguments columns{"event", "fed", "kind", "tower", "detid"};
    EXPECT_THAT(Project(errors, columns), ElementsAreArray(Project(ReadRows(Expected("errors")), columns)));
  }
};

TEST_P(SubmitConformance, ProductsAndErrorsEqualTheReference) {
  const ServerProcess server({.arguments = {"--conditions", ReferenceConditionsDir()}});
  ASSERT_TRUE(Ends(Levee({"submit", "ecal", Reference(GetParam() + std::string(".raw")), "--server", server.address(),
                          "--tables", "all", "--out", Path("out")}),
                   0));
  ExpectDigis();
  ExpectErrors();
  ExpectReconstruction();
}

INSTANTIATE_TEST_SUITE_P(Files, SubmitConformance,
                         ::testing::Values("real_run180250", "physics", "full_readout", "variants", "damaged"),
                         [](const auto& info) { return info.param; });

using TpcSubmitConformance = ScratchTest;

// The frame of version 2 is large enough to go over several connections.
TEST_F(TpcSubmitConformance, TheDefaultConfigurationTakesTheReferenceSets) {
  LEVEE_SKIP_WITHOUT_SHARED();
  const ServerProcess server({.arguments = {"--conditions", ReferenceConditionsDir()}});
  for (const std::filesystem::path file : {"pp/zs_v2.raw.gz", "dense/zs_v4.raw.gz"}) {
    const std::filesystem::path path = SharedDir() / "tpc/data" / file;
    ASSERT_TRUE(Ends(Levee({"submit", "tpc", path, "--server", server.address(), "--out", Path("out")}), 0, "1 ok"));
    EXPECT_TRUE(
        Ends(Levee({"compare", Path("out"), path.parent_path() / "clusters.csv.gz", "--ignore", "label,label2"}), 0,
             "agrees"));
  }
}

TEST_F(TpcSubmitConformance, TheDetectorsLayoutAt128OrbitsKeepsAllClusters) {
  LEVEE_SKIP_WITHOUT_SHARED();
  const std::filesystem::path data = SharedDir() / "tpc/data/pp";
  const std::string pages = ReadFile(data / "zs_v4.raw.gz");
  const uint32_t first_orbit = tpc::Read32(reinterpret_cast<const uint8_t*>(&pages.at(tpc::rdh::kOrbit)));
  const std::string frame =
      Write("frame.raw", BytesOf(tpc::InDetectorLayout(std::as_bytes(std::span(pages)), first_orbit, 128)));
  const ServerProcess server({.arguments = {"--conditions", ReferenceConditionsDir()}});
  ASSERT_TRUE(Ends(Levee({"submit", "tpc", frame, "--server", server.address(), "--out", Path("out")}), 0, "1 ok"));
  EXPECT_TRUE(Ends(Levee({"compare", Path("out"), data / "clusters.csv.gz", "--ignore", "label,label2"}), 0, "agrees"));
}

using ContainerConformance = ScratchTest;

TEST_F(ContainerConformance, EveryCaseKeepsItsDecodableEventsAndNamesItsFault) {
  LEVEE_SKIP_WITHOUT_SHARED();
  // The event and kind of each error, and the exit status.
  const std::map<std::string, std::pair<Arguments, int>> faults{{"bad_crc32c.raw", {{"2,frd_crc32c"}, 0}},
                                                                {"bad_crc16.raw", {{"2,crc16"}, 0}},
                                                                {"trailer_length_0.raw", {{"2,fragment_length"}, 0}},
                                                                {"trailer_length_huge.raw", {{"2,fragment_length"}, 0}},
                                                                {"trailer_length_off.raw", {{"2,fragment_marker"}, 0}},
                                                                {"odd_size.raw", {{"2,payload_size"}, 0}},
                                                                {"cut_in_payload.raw", {{"3,file_truncated"}, 1}},
                                                                {"cut_in_header.raw", {{",file_truncated"}, 1}},
                                                                {"size_huge.raw", {{"2,file_truncated"}, 1}},
                                                                {"event_version_9.raw", {{",file_version"}, 1}},
                                                                {"file_version_9.raw", {{",file_version"}, 1}}};
  const ServerProcess server;
  const auto submit = [&](const std::string& file) {
    return Levee({"submit", "ecal", Reference("container/" + file), "--server", server.address(), "--tables", "digis",
                  "--out", Path(file)});
  };
  ASSERT_TRUE(Ends(submit("v2_v6.raw"), 0));
  const std::vector<Row> intact = ReadRows(Path("v2_v6.raw/digis.csv"));
  ASSERT_THAT(intact, ::testing::Not(IsEmpty()));

  const std::vector<Row> cases = ReadRows(Reference("container/cases.csv"));
  ASSERT_GT(cases.size(), faults.size());
  for (const Row& row : cases) {
    const std::string& file = row.at("file");
    SCOPED_TRACE(file);
    const auto [errors, exit] = faults.contains(file) ? faults.at(file) : std::pair<Arguments, int>();
    EXPECT_TRUE(Ends(submit(file), exit));
    EXPECT_THAT(Project(ReadRows(Path(file + "/errors.csv")), {"event", "kind"}), ElementsAreArray(errors));
    std::vector<Row> kept = intact;
    std::erase_if(
        kept, [&](const Row& digi) { return row.at("decodable_events").find(digi.at("event")) == std::string::npos; });
    EXPECT_TRUE(ReadRows(Path(file + "/digis.csv")) == kept);
  }
}

}  // namespace
}  // namespace levee::testing
