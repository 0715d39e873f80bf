// ECAL's file readers against the reference data's container cases and conditions.
#include <gtest/gtest.h>

#include <map>

#include "client/io/frd_file.h"
#include "common/text/csv.h"
#include "kernels/device/host_device.h"
#include "kernels/ecal/conditions/tables.h"
#include "kernels/ecal/pipeline.h"
#include "tests/support/environment.h"
#include "tests/support/runner.h"

namespace levee::testing {
namespace {

TEST(FrdContainer, EachCaseKeepsTheReferenceEventsAndNamesItsFault) {
  LEVEE_SKIP_WITHOUT_SHARED();
  const std::map<std::string_view, std::string> expected_faults{{"v2_v6.raw", ""},
                                                                {"v1_v5.raw", ""},
                                                                {"bare_v6.raw", ""},
                                                                {"no_events.raw", ""},
                                                                {"bad_crc32c.raw", "frd_crc32c"},
                                                                {"bad_crc16.raw", "crc16"},
                                                                {"trailer_length_0.raw", "fragment_length"},
                                                                {"trailer_length_huge.raw", "fragment_length"},
                                                                {"trailer_length_off.raw", "fragment_marker"},
                                                                {"odd_size.raw", "payload_size"},
                                                                {"cut_in_payload.raw", "file_truncated"},
                                                                {"cut_in_header.raw", "file_truncated"},
                                                                {"size_huge.raw", "file_truncated"},
                                                                {"event_version_9.raw", "file_version"},
                                                                {"file_version_9.raw", "file_version"}};
  const std::filesystem::path directory = SharedDir() / "ecal/data/container";
  HostDevice host;
  Runner runner(host, ecal::ThePipeline());
  size_t cases = 0;
  ReadCsv("cases.csv", ReadFile(directory / "cases.csv"), {{"file"}, {"decodable_events"}}, [&](const CsvRow& row) {
    FrdReader reader(directory / row.Text(0));
    std::string decoded;
    std::string faults;
    while (auto event = reader.Next()) {
      KeepEcalFragments(event->bytes);
      const EventResult result = runner.Run(runner.NewTask({}, {"digis"}), {&event->bytes, 1})[0];
      if (result.status != EventStatus::kFailed) decoded += std::to_string(event->id.event) + " ";
      for (const ErrorRecord& error : result.errors) faults += FindError(error.kind)->name;
    }
    for (const FrdFault& fault : reader.faults()) faults += FindError(fault.record.kind)->name;
    EXPECT_EQ(Trim(decoded), row.Text(1)) << row.Text(0);
    EXPECT_EQ(faults, expected_faults.at(row.Text(0))) << row.Text(0);
    ++cases;
  });
  EXPECT_EQ(cases, expected_faults.size());
}

TEST(BuiltInEcalConditions, AreTheReferenceDefaults) {
  LEVEE_SKIP_WITHOUT_SHARED();
  ecal::Subdetectors reference = ecal::ReadGlobalTable(ReadFile(SharedDir() / "ecal/data/conditions_global.csv"));
  for (ecal::Subdetector& part : reference) part.constants.time_offset_ns = 0;  // The reference's is invented.
  EXPECT_EQ(ecal::WriteGlobalTable(ecal::DefaultSubdetectors()), ecal::WriteGlobalTable(reference));
}

}  // namespace
}  // namespace levee::testing
