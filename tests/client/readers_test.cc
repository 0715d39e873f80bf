// The readers of .npy files and of lists of numbers.
#include <gmock/gmock.h>

#include "client/formats/readers/npy_reader.h"
#include "client/formats/readers/number_list.h"
#include "kernels/errors/error_kinds.h"
#include "tests/client/scratch.h"
#include "tests/support/refusal.h"

namespace levee::client {
namespace {

using testing::BytesOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::Npy;
using namespace std::string_literals;

constexpr uint64_t kMaxBytes = 1 << 20;

class NumberListTest : public testing::ScratchTest {
 protected:
  NumberList Parse(std::string_view text, std::optional<Type> type = {}, uint64_t max_bytes = kMaxBytes) {
    InputFile file(Write("list.txt", text));
    return ReadNumberList(file, type, max_bytes);
  }
  std::string Refusal(std::string_view text, std::optional<Type> type = {}, uint64_t max_bytes = kMaxBytes) {
    return testing::Refusal([&] { Parse(text, type, max_bytes); });
  }
};

TEST_F(NumberListTest, TakesTheNarrowestTypeThatLosesNothing) {
  EXPECT_EQ(Parse("9007199254740993\n-2\n").bytes, BytesOf<int64_t>({9007199254740993, -2}));
  EXPECT_EQ(Parse("1\n18446744073709551615\n").type, Type::kUint64);
  const NumberList mixed = Parse("1\n-2\n0.1\n");
  EXPECT_EQ(mixed.type, Type::kFloat64);
  EXPECT_EQ(mixed.bytes, BytesOf<double>({1, -2, 0.1}));
  EXPECT_EQ(Parse("0.1\n", Type::kFloat32).bytes, BytesOf<float>({0.1F}));
}

TEST_F(NumberListTest, ReadsWhatEditorsAndSpreadsheetsSave) {
  for (const char* text : {"1.5\n-2", "1.5\r\n-2\r\n", "1.5\r-2\r", "\xEF\xBB\xBF 1.5\t\n\n\n-2\n", "\"1,5\"\n\"-2\"\n",
                           "1.5;;\n;;\n-2;;\n", "# a comment\n+1.5\n-2E+00\n"}) {
    EXPECT_EQ(Parse(text).bytes, BytesOf<double>({1.5, -2})) << text;
  }
}

TEST_F(NumberListTest, SaysWhatItLeftOut) {
  const NumberList list = Parse("energy\n1\n2\n");
  EXPECT_EQ(list.bytes, BytesOf<int64_t>({1, 2}));
  EXPECT_THAT(list.notices, ElementsAre(HasSubstr("line 1")));
  EXPECT_THAT(Parse("Run 7\ns5\n1\n\"\"\n").notices,
              ElementsAre(HasSubstr("Run 7"), HasSubstr("s5"), HasSubstr("empty cells")));
}

TEST_F(NumberListTest, RefusesWithTheLineAndTheCause) {
  EXPECT_THAT(Refusal("1\n2\nthree\n"), HasSubstr("list.txt, line 3"));
  EXPECT_THAT(Refusal(""), HasSubstr("is empty"));
  EXPECT_THAT(Refusal("1,234\n"), HasSubstr("several columns"));
  EXPECT_THAT(Refusal("#N/A\n1\n"), HasSubstr("line 1"));
  EXPECT_THAT(Refusal("x\nabout 1.5\n2\n"), HasSubstr("line 2: this has both words and a number"));
  EXPECT_THAT(Refusal("１\n2\n"), HasSubstr("line 1"));
  EXPECT_THAT(Refusal("only words\n"), HasSubstr("no number"));
  EXPECT_THAT(Refusal("\xFF\xFE"
                      "1\0\n\0"s),
              HasSubstr("UTF-16"));
  EXPECT_THAT(Refusal("-1\n18446744073709551615\n"), HasSubstr("dtype=float64"));
  EXPECT_THAT(Refusal("2147483648\n", Type::kInt32), HasSubstr("dtype is int32"));
  EXPECT_THAT(Refusal(std::string(100'000, '1')), HasSubstr("longer than"));
}

TEST_F(NumberListTest, StopsAtTheSizeOfAnEvent) {
  EXPECT_EQ(Parse("1\n2\n", {}, 16).bytes.size(), 16);
  EXPECT_THAT(Refusal("1\n2\n3\n", {}, 16), HasSubstr("16 bytes"));
}

class NpyTest : public testing::ScratchTest {
 protected:
  std::vector<std::string> Rows(const std::string& contents, std::string_view name = "a.npy") {
    InputFile file(Write(name, contents));
    NpyReader reader(file, kMaxBytes);
    std::vector<std::string> rows;
    while (std::optional<std::string> row = reader.Next()) rows.push_back(*row);
    type_ = reader.type();
    fault_ = reader.fault();
    return rows;
  }
  std::string Refusal(const NpyHeader& header) {
    return testing::Refusal([&] { Rows(EncodeNpyHeader(header)); });
  }

  Type type_{};
  std::optional<ErrorRecord> fault_;
};

TEST_F(NpyTest, ARowIsAnEvent) {
  const std::vector<float> values{1, 2, 3, 4};
  EXPECT_THAT(Rows(Npy(values, {4})), ElementsAre(BytesOf(values)));
  EXPECT_THAT(Rows(Npy(values, {2, 2}), "a.npy.gz"), ElementsAre(BytesOf<float>({1, 2}), BytesOf<float>({3, 4})));
  EXPECT_EQ(type_, Type::kFloat32);
  EXPECT_FALSE(fault_);
}

TEST_F(NpyTest, SwapsAndWidens) {
  EXPECT_THAT(Rows(EncodeNpyHeader({.descr = ">i2", .shape = {2}}) + "\xFF\xFE\x01\x00"s),
              ElementsAre(BytesOf<int32_t>({-2, 256})));
  EXPECT_EQ(type_, Type::kInt32);
}

TEST_F(NpyTest, KeepsTheRowsBeforeACut) {
  EXPECT_THAT(Rows(Npy<int32_t>({1, 2, 3}, {2, 2})), ElementsAre(BytesOf<int32_t>({1, 2})));
  ASSERT_TRUE(fault_);
  EXPECT_EQ(fault_->kind, ErrorKind::kFileTruncated);
  EXPECT_EQ(fault_->value, 8);
  EXPECT_EQ(fault_->limit, 4);
}

TEST_F(NpyTest, ReportsBytesAfterTheArray) {
  EXPECT_EQ(Rows(Npy<int32_t>({1, 2, 3}, {2})).size(), 1);
  ASSERT_TRUE(fault_);
  EXPECT_EQ(fault_->kind, ErrorKind::kFileSize);
}

TEST_F(NpyTest, RefusesWhatItWouldMisread) {
  EXPECT_THAT(Refusal({"<f8", false, {uint64_t{1} << 32, 0}}), HasSubstr("have no values"));
  EXPECT_THAT(Refusal({"<f8", false, {1, 1, 1}}), HasSubstr("3 dimensions"));
  EXPECT_THAT(Refusal({"<c16", false, {1}}), HasSubstr("<c16"));
  EXPECT_THAT(Refusal({"|O", false, {1}}), HasSubstr("|O"));
  EXPECT_THAT(Refusal({"<f8", false, {uint64_t{1} << 61}}), HasSubstr("the limit is 1048576 bytes"));
  EXPECT_THAT(testing::Refusal([&] { Rows(Npy<float>({1}, {1}).substr(0, 40)); }),
              HasSubstr("a.npy: the file ends inside"));
}

}  // namespace
}  // namespace levee::client
