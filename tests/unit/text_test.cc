#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "client/simulate/random.h"
#include "common/text/csv.h"
#include "common/text/word_table.h"
#include "tests/support/refusal.h"

namespace levee {
namespace {

using ::testing::HasSubstr;
using testing::Refusal;
using Case = std::pair<std::string, std::string>;

CsvVisitor Into(std::string& rows) {
  return [&rows](const CsvRow& row) {
    rows += std::to_string(row.Integer(0, -9, 9999)) + "=" + FloatText(row.Float(1, -100, 100)) + " ";
  };
}

std::string Csv(std::string_view text, size_t chunk = kMaxCsvRowBytes) {
  std::string rows;
  CsvReader reader("t.csv", {{"id"}, {"mean_x"}}, Into(rows));
  for (size_t at = 0; at < text.size(); at += chunk) reader.Feed(text.substr(at, chunk));
  reader.Finish();
  return rows;
}

std::string Words(std::string_view text) {
  std::string rows;
  ReadWordTable("t.txt", text, {{"id"}, {"x"}}, {3, {2, 0}}, Into(rows));
  return rows;
}

template <class T>
NumberFault FaultOf(std::string_view text) {
  T value{};
  return NumberParser().Parse(text, value);
}

TEST(Csv, ReadsATableHoweverItWasSavedAndCut) {
  for (const char* text : {
           "id,mean_x\n1,2.5\n2,-3\n",
           "id,mean_x\r\n1,2.5\r\n2,-3",
           "id,mean_x\r1,2.5\r2,-3\r",
           "\xEF\xBB\xBFID;Mean X\n1;2,5\n2;-3\n",
           "sep=|\nid|mean_x\n1|2.5\n2|-3\n",
           "mean_x\tnote\tid\n2.5\t\t1\n-3\tx\t2\n",
           "Constants, second try\n\n,\nid,mean_x\n\n1,2.5\n,\n# a comment\n2,-3\n\n",
           "# id,mean_x\n1.0e+00,2.5e+00\n2.0e+00,-3.0e+00\n",
           "\"id\",\"mean_x\",note\n\"1\", 2.5 ,\"a,\"\"b\"\"\nc\"\n+2,\xE2\x88\x92\x33,\n",
           "id, \"mean_x\" \n \"1\" ,2.5\n2,\"-3\"  \n",
           ",id,mean_x,,\n0,1,\"2,5\",,\n1,2,-3,,\n",
       }) {
    EXPECT_EQ(Csv(text), "1=2.5 2=-3 ") << text;
    EXPECT_EQ(Csv(text, 1), "1=2.5 2=-3 ") << text;
  }
}

TEST(Csv, RefusesWithFileLineAndColumn) {
  for (const auto& [text, message] : std::vector<Case>{
           {"", "t.csv, line 1: the file is empty"},
           {"1,2\n", "t.csv, line 1: there is no header"},
           {"title\nid,mean\n", "t.csv, line 2, column mean_x: missing from the header"},
           {"id,mean_x,ID\n", "line 1, column id: the header has this column twice"},
           {"id,mean_x\n\n1,abc\n", "line 3, column mean_x: \"abc\" is not a number"},
           {"id,mean_x\n#N/A,1\n", "line 2, column id: \"#N/A\" is not a number"},
           {"id,mean_x\n1,\n", "line 2, column mean_x: the cell is empty"},
           {"id,mean_x\n1,nan\n", "is not a finite number"},
           {"id,mean_x\n1,101\n", "is not between -100 and 100"},
           {"id,mean_x\n-10,1\n", "is not between -9 and 9999"},
           {"id,mean_x\n1,2,5\n", "line 2, column 3: the header has 2 columns, but this row has 3"},
           {"id,mean_x\n1\n", "line 2, column 2: the header has 2 columns, but this row has 1"},
           {"id,mean_x\n1,\"1,234\"\n", "could have a decimal mark or a thousands separator"},
           {"id;mean_x\n1.000;1\n", "could have a decimal mark or a thousands separator"},
           {"id;mean_x\n1;2,5\n2;1.234\n", "line 3, column mean_x: \"1.234\" has another decimal mark"},
           {"id,mean_x\n1,\"2\n3,4\n", "line 2, column 2: a quote is never closed"},
           {"id,mean_x\n1,2\"\n", "line 2, column 2: a quote is out of place"},
           {"id,mean_x\n\"1\"2,3\n", "line 2, column 1: a quote is out of place"},
           {"id,mean_x\n1, \"2\" \"3\"\n", "line 2, column 2: a quote is out of place"},
           {std::string("\xFF\xFEi\0d\0", 6), "UTF-16"},
           {"id,mean_x\n" + std::string(kMaxCsvRowBytes + 1, '1'), "line 2: the row is longer than the limit"},
           {std::string(kMaxCsvTitleLines + 1, '\n') + "id,mean_x\n", "there is no header in the first 101 lines"},
       }) {
    EXPECT_THAT(Refusal([&text = text] { Csv(text); }), HasSubstr(message));
  }
}

TEST(Csv, SaysWhichOptionalColumnsThereAre) {
  std::vector<bool> has;
  ReadCsv("t.csv", "b\n1\n", {{"a", false}, {"b", false}}, [&has](const CsvRow& row) {
    has = {row.Has(0), row.Has(1)};
  });
  EXPECT_EQ(has, (std::vector{false, true}));
}

TEST(WordTable, ReadsColumnsByPlace) {
  for (const char* text :
       {"2.5 0 1\n-3 0 2\n", "\xEF\xBB\xBF 2.5\t0  1\r\n\r\n-3\t0\t2", "The map\nx y id\n2.5,0,1\r# note\r-3;0;2\r"}) {
    EXPECT_EQ(Words(text), "1=2.5 2=-3 ") << text;
  }
}

TEST(WordTable, RefusesWithFileLineAndColumn) {
  EXPECT_THAT(Refusal([] { Words("1 2 3\r\n1 2\r\n"); }), HasSubstr("t.txt, line 2, column 3: a row needs 3 numbers"));
  EXPECT_THAT(Refusal([] { Words("1 2 3 4\n"); }), HasSubstr("line 1, column 4"));
  EXPECT_THAT(Refusal([] { Words("1 2 3\nx 2 3\n"); }), HasSubstr("line 2, column x: \"x\" is not a number"));
}

TEST(Numbers, KeepsEveryDigitOfAnInteger) {
  uint64_t large = 0;
  EXPECT_EQ(NumberParser().Parse("1.8446744073709551615e19", large), NumberFault::kNone);
  EXPECT_EQ(large, UINT64_MAX);
  int64_t negative = 0;
  EXPECT_EQ(NumberParser().Parse("-9007199254740993.0", negative), NumberFault::kNone);
  EXPECT_EQ(negative, -9007199254740993);
}

TEST(Numbers, NamesWhatIsWrong) {
  EXPECT_EQ(FaultOf<int64_t>("8.38861E+08"), NumberFault::kRounded);
  EXPECT_EQ(FaultOf<int64_t>("1.5"), NumberFault::kNotWhole);
  EXPECT_EQ(FaultOf<int64_t>("inf"), NumberFault::kNotWhole);
  EXPECT_EQ(FaultOf<int64_t>("9223372036854775808"), NumberFault::kOutOfRange);
  EXPECT_EQ(FaultOf<uint64_t>("-1"), NumberFault::kOutOfRange);
  EXPECT_EQ(FaultOf<float>("1e39"), NumberFault::kOutOfRange);
  EXPECT_EQ(FaultOf<double>("1,234.5"), NumberFault::kGrouped);
  EXPECT_EQ(FaultOf<double>("0x10"), NumberFault::kNotANumber);
  EXPECT_EQ(FaultOf<double>("+-1"), NumberFault::kNotANumber);
  EXPECT_EQ(FaultOf<double>(std::string(kMaxNumberChars + 1, '1')), NumberFault::kTooLong);
}

TEST(Numbers, FloatsReadBackExactly) {
  Random random(1);
  for (int i = 0; i < 10000; ++i) {
    const auto bits = static_cast<uint32_t>(random.Next());
    if (std::isnan(std::bit_cast<float>(bits))) continue;
    float read = 0;
    ASSERT_EQ(NumberParser().Parse(FloatText(std::bit_cast<float>(bits)), read), NumberFault::kNone) << bits;
    ASSERT_EQ(std::bit_cast<uint32_t>(read), bits);
  }
}

TEST(Quoted, GivesShortPrintableUtf8) {
  EXPECT_EQ(Quoted("\xC2\xB5s\x1B\xB5"), "\"\xC2\xB5s\\x1b\\xb5\"");
  EXPECT_EQ(Quoted(std::string(1000, 'a')), "\"" + std::string(59, 'a') + "...\"");
}

}  // namespace
}  // namespace levee
