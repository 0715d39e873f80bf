// The writers of tables, and the comparison of two.
#include <gmock/gmock.h>
#include <zip.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <random>

#include "client/compare/compare_tables.h"
#include "client/formats/tables/table_writer.h"
#include "common/invalid_input.h"
#include "tests/client/scratch.h"

namespace levee::client {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

template <class T>
OutputColumn ColumnOf(std::string_view name, const std::vector<T>& values, std::span<const std::string> labels = {}) {
  return {{name, TypeOf<T>(), std::as_bytes(std::span(values))}, labels};
}

class WriterTest : public testing::ScratchTest {
 protected:
  // Appends the same rows twice.
  void WriteSample(Format format) {
    const std::vector<std::string> labels{"ok", "bad"};
    const std::vector<uint64_t> events{7, kNoEvent};
    const std::vector<uint8_t> codes{1, 0};
    const std::vector<float> values{0.1F, -INFINITY};
    const std::vector columns{ColumnOf("event", events), ColumnOf("status", codes, labels), ColumnOf("x", values)};
    const auto writer = MakeTableWriter(format, Path("table"));
    writer->Append(2, columns);
    writer->Append(1, columns);
    writer->Close();
  }

  std::string Member(const char* name) {
    const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(Path("table").c_str(), ZIP_RDONLY, nullptr),
                                                                 zip_discard);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen(archive.get(), name, 0), zip_fclose);
    std::string bytes(4096, '\0');
    bytes.resize(member ? static_cast<size_t>(zip_fread(member.get(), bytes.data(), bytes.size())) : 0);
    return bytes;
  }

  // Random bits reach every exponent, and the subnormals.
  template <class T, class Bits>
  void ExpectExactRoundTrip() {
    std::mt19937_64 random(1);
    std::vector<T> values{-T{0}, std::numeric_limits<T>::denorm_min(), std::numeric_limits<T>::lowest()};
    while (values.size() < 100'000) {
      if (const T value = std::bit_cast<T>(static_cast<Bits>(random())); std::isfinite(value)) values.push_back(value);
    }
    const auto writer = MakeTableWriter(Format::kCsv, Path("table"));
    writer->Append(values.size(), std::vector{ColumnOf("x", values)});
    writer->Close();
    const std::string text = Read("table");
    std::vector<T> back;
    for (const char* at = text.data() + 2; at < text.data() + text.size(); ++at) {
      at = std::from_chars(at, text.data() + text.size(), back.emplace_back()).ptr;
    }
    EXPECT_TRUE(testing::BytesOf(back) == testing::BytesOf(values));
  }
};

TEST_F(WriterTest, Csv) {
  WriteSample(Format::kCsv);
  EXPECT_EQ(Read("table"), "event,status,x\n7,bad,0.1\n,ok,-inf\n7,bad,0.1\n");
}

TEST_F(WriterTest, Json) {
  WriteSample(Format::kJson);
  EXPECT_EQ(Read("table"), R"([
{"event":7,"status":"bad","x":0.1},
{"event":null,"status":"ok","x":null},
{"event":7,"status":"bad","x":0.1}
]
)");
}

TEST_F(WriterTest, NpzHasAnArrayAColumnAndLeavesNothingElse) {
  WriteSample(Format::kNpz);
  EXPECT_EQ(Member("x.npy"), testing::Npy<float>({0.1F, -INFINITY, 0.1F}, {3}));
  EXPECT_EQ(Member("status.npy"), EncodeNpyHeader({.descr = "<U3", .shape = {3}}) +
                                      testing::BytesOf<char32_t>({'b', 'a', 'd', 'o', 'k', 0, 'b', 'a', 'd'}));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(Path("")), {}), 1);
}

TEST_F(WriterTest, FloatsReadBackExactly) {
  ExpectExactRoundTrip<float, uint32_t>();
  ExpectExactRoundTrip<double, uint64_t>();
}

TEST_F(WriterTest, AFullDiskIsAnError) {
  const auto writer = MakeTableWriter(Format::kCsv, "/dev/full");
  const std::vector<int32_t> values{1};
  writer->Append(1, std::vector{ColumnOf("x", values)});
  EXPECT_THAT([&] { writer->Close(); }, ThrowsMessage<std::runtime_error>(HasSubstr("No space left")));
}

class CompareTest : public testing::ScratchTest {
 protected:
  std::vector<std::string> Differences(std::string_view actual, std::string_view expected,
                                       const CompareOptions& options = {}) {
    return CompareTables(Write("actual.csv", actual), Write("expected.csv.gz", expected), options).differences;
  }
};

TEST_F(CompareTest, MatchesRowsAndColumnsInAnyOrderAndSpelling) {
  EXPECT_THAT(Differences("event,detid,x,extra\n1,5,0.5,a\n2,6,1e3,b\n", "X;DetId;Event\r\n1000;6;2,0\r\n0,5;5;1\r\n"),
              IsEmpty());
}

TEST_F(CompareTest, NamesTheRowAndTheValue) {
  EXPECT_THAT(
      Differences("event,x\n1,2\n2,3\n4,0\n", "event,x\n1,2\n2,4\n3,0\n"),
      ElementsAre(HasSubstr("missing: 1\n    line 4, event 3"), HasSubstr("not expected: 1\n    line 4, event 4"),
                  HasSubstr("line 3, event 2: x is 3, expected 4")));
}

TEST_F(CompareTest, TextWithCommasIsNoNumber) {
  EXPECT_THAT(Differences("event,note\n1,\"1 m, 2 m, 3 m\"\n", "event,note\n1,a\n"),
              ElementsAre(HasSubstr("differ in note")));
}

TEST_F(CompareTest, CountsRowsWithTheSameKey) {
  EXPECT_THAT(Differences("event,kind\n1,a\n", "event,kind\n1,a\n1,a\n"), ElementsAre(HasSubstr("missing: 1")));
}

TEST_F(CompareTest, IntegersAreExactWhateverTheTolerance) {
  EXPECT_THAT(Differences("event,n\n1,9007199254740993\n", "event,n\n1,9007199254740992\n", {.relative = 0.1}),
              ElementsAre(HasSubstr("differ in n")));
  EXPECT_THAT(Differences("event,x\n1,1.05\n", "event,x\n1,1\n", {.relative = 0.1}), IsEmpty());
  EXPECT_THAT(Differences("event,x\n1,1.05e30\n", "event,x\n1,1e30\n", {.relative = 0.1}), IsEmpty());
}

TEST_F(CompareTest, MatchesClustersAndDigitsByTheirPlace) {
  EXPECT_THAT(Differences("row,pad,time,adc\n1,2,3,9\n1,2,4,8\n", "row,pad,time,adc\n1,2,4,8\n"),
              ElementsAre(HasSubstr("not expected: 1")));
  EXPECT_THAT(Differences("row,time_packed,q\n1,3,9\n1,4,8\n", "row,time_packed,q\n1,4,8\n1,3,9\n"), IsEmpty());
}

TEST_F(CompareTest, RowsWithAnEmptyValueMayBeAbsentButNotAllRows) {
  EXPECT_THAT(Differences("event,x\n1,1\n", "event,x\n1,1\n2,\n"), IsEmpty());
  EXPECT_THAT(Differences("event,x\n", "event,x\n2,\n"), ElementsAre(HasSubstr("absent: 1")));
}

TEST_F(CompareTest, AShareOfRowsMayLieOutsideButNeverBeNan) {
  const CompareOptions half{.tolerances = {ParseTolerance("x=0.1,0,0.5")}};
  constexpr std::string_view kExpected = "event,x\n1,1\n2,2\n";
  EXPECT_THAT(Differences("event,x\n1,1.05\n2,9\n", kExpected, half), IsEmpty());
  EXPECT_THAT(Differences("event,x\n1,8\n2,9\n", kExpected, half), ElementsAre(HasSubstr("(1 may): 2")));
  EXPECT_THAT(Differences("event,x\n1,1\n2,nan\n", kExpected, half), ElementsAre(HasSubstr("x is nan")));
}

TEST_F(CompareTest, SubsetsAndSkippedRows) {
  constexpr std::string_view kActual = "event,kind,n\n1,a,1\n1,b,1\n";
  EXPECT_THAT(Differences(kActual, "event,kind,n\n1,a,1\n", {.subset = true}), IsEmpty());
  EXPECT_THAT(Differences(kActual, "event,kind,n\n1,a,1\n", {.skipped_rows = {{"kind", "b"}}}), IsEmpty());
  EXPECT_THAT(Differences(kActual, "event,kind,n\n1,c,1\n", {.subset = true}), ElementsAre(HasSubstr("missing: 1")));
}

TEST_F(CompareTest, RefusesTablesWithNothingToCompare) {
  EXPECT_THAT([&] { Differences("event,x\n1,1\n", "event,y\n1,1\n"); },
              ThrowsMessage<InvalidInput>(HasSubstr("in common")));
  EXPECT_THAT([] { ParseTolerance("x=-1"); }, ThrowsMessage<InvalidInput>(HasSubstr("no tolerance")));
}

}  // namespace
}  // namespace levee::client
