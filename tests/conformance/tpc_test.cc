// The TPC's digits and clusters against O2's, on every back end.
#include <zlib.h>

#include "client/simulate/tpc/detector_layout.h"
#include "common/text/csv.h"
#include "kernels/tpc/format.h"
#include "kernels/tpc/pipeline.h"
#include "tests/support/backend_test.h"
#include "tests/support/environment.h"
#include "tests/support/tpc_frames.h"

namespace levee::testing {
namespace {

std::vector<Numbers> ReadReference(const std::string& name, const std::vector<std::string>& names) {
  std::vector<CsvColumn> columns;
  for (const std::string& column : names) columns.push_back({column});
  std::vector<Numbers> rows;
  ReadCsv(name, ReadFile(TpcDataPath(name + ".csv.gz")), columns, [&](const CsvRow& row) {
    Numbers& cells = rows.emplace_back();
    for (size_t i = 0; i < names.size(); ++i) cells.push_back(row.Number<int64_t>(i));
  });
  return rows;
}

void ExpectRows(const std::vector<Numbers>& found, const std::vector<Numbers>& expected) {
  EXPECT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < std::min(found.size(), expected.size()); ++i) ASSERT_EQ(found[i], expected[i]) << "row " << i;
}

// Sector, row, digits and their CRC-32, which stand in for the digits of the large sets.
std::vector<Numbers> RowSummaries(const EventResult& result) {
  const auto sectors = result.Column<uint8_t>("digits.sector");
  const auto rows = result.Column<uint8_t>("digits.row");
  const auto times = result.Column<uint32_t>("digits.time");
  const auto pads = result.Column<uint8_t>("digits.pad");
  const auto adcs = result.Column<uint16_t>("digits.adc");
  std::vector<Numbers> summaries;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || rows[i] != rows[i - 1] || sectors[i] != sectors[i - 1])
      summaries.push_back({sectors[i], rows[i], 0, 0});
    const uint64_t packed = times[i] | uint64_t{pads[i]} << 32 | uint64_t{adcs[i]} << 48;
    Numbers& summary = summaries.back();
    ++summary[2];
    summary[3] = static_cast<int64_t>(crc32(summary[3], reinterpret_cast<const Bytef*>(&packed), sizeof packed));
  }
  return summaries;
}

class TpcConformance : public BackendTest {
 protected:
  EventResult RunFile(const std::string& set, int version) {
    static const CompiledConditions kConditions = tpc::CompileConditions(ReferenceTpcConditions());
    Runner runner(device(), tpc::ThePipeline(), kConditions);
    const std::array frame{BytesOf(ReadFile(TpcDataPath(set + "/zs_v" + std::to_string(version) + ".raw.gz")))};
    EventResult result = runner.Run(runner.NewTask({}, {"digits", "clusters"}), frame).at(0);
    EXPECT_EQ(result.n_errors, 0);
    return result;
  }

  void ExpectSet(const std::string& set, const std::vector<int>& versions) {
    const auto clusters = ReadReference(set + "/clusters", kClusterColumns);
    const auto summaries = ReadReference(set + "/row_summary", {"sector", "row", "n_digits", "crc32"});
    for (const int version : versions) {
      SCOPED_TRACE(set + ", version " + std::to_string(version));
      const EventResult result = RunFile(set, version);
      ExpectRows(RowSummaries(result), summaries);
      ExpectRows(TpcRows(result, "clusters"), clusters);
    }
  }
};

TEST_P(TpcConformance, SmallSets) {
  LEVEE_SKIP_WITHOUT_SHARED();
  ExpectRows(TpcRows(RunFile("tiny", 1), "digits"), ReadReference("tiny/digits_v1", kDigitColumns));
  ExpectSet("tiny", {2, 3, 4});
  ExpectSet("edge", {2, 4});
}

TEST_P(TpcConformance, LargeSets) {
  LEVEE_SKIP_WITHOUT_SHARED();
  if (device().backend() == Backend::kEmulator && TestBackend() != GetParam()) {
    GTEST_SKIP() << "slow; LEVEE_TEST_BACKEND=" << GetParam() << " runs it";
  }
  ExpectSet("pp", {2, 4});
  ExpectSet("dense", {4});
}

TEST_P(TpcConformance, TheDetectorsLayoutAt128Orbits) {
  LEVEE_SKIP_WITHOUT_SHARED();
  if (device().backend() == Backend::kEmulator) GTEST_SKIP() << "slow";
  const Bytes pages = BytesOf(ReadFile(TpcDataPath("pp/zs_v4.raw.gz")));
  const uint32_t first_orbit = tpc::Read32(reinterpret_cast<const uint8_t*>(&pages.at(tpc::rdh::kOrbit)));
  const std::array frame{tpc::InDetectorLayout(pages, first_orbit, 128)};
  Runner runner(device(), tpc::ThePipeline(), tpc::CompileConditions(ReferenceTpcConditions()));
  const EventResult result = runner.Run(runner.NewTask({}, {"clusters"}), frame).at(0);
  EXPECT_EQ(result.n_errors, 0);
  ExpectRows(TpcRows(result, "clusters"), ReadReference("pp/clusters", kClusterColumns));
}

LEVEE_ON_EVERY_BACKEND(TpcConformance);

}  // namespace
}  // namespace levee::testing
