// The comparison of tables. The input is a tolerance and two tables, with a zero byte after each of the first two. The
// last table may have any bytes, and so any format.
#include "client/compare/compare_tables.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/input_parts.h"
#include "tests/fuzz/memory_file.h"
#include "tests/fuzz/small_table.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  constexpr std::string_view kZeroByte("\0", 1);
  static const MemoryFile kActual;
  static const MemoryFile kExpected;
  client::CompareOptions options{.tolerances = client::NamedTolerances("ecal-float")};
  if (const std::string_view text = TakeUpTo(kZeroByte, input); !text.empty())
    options.tolerances.push_back(client::ParseTolerance(text));
  const std::string& actual = kActual.Holding(TakeUpTo(kZeroByte, input));
  Require(CompareTables(actual, actual, options).differences.empty(), "a table agrees with itself");
  CompareTables(actual, kExpected.Holding(input), options);
}

std::vector<std::string> Seeds() {
  using namespace std::string_literals;
  std::vector<std::string> seeds{
      "x=0.1,1e-3,0.5\0event,x,kind\n1,0.5,a\n2,nan,b\n\0X;Event\n0,5;1\n;3\n"s,
      "\0detid,amplitude,energy,time,a_m1\n7,2,0.07,1,0\n\0detid,amplitude,energy,time,a_m1\n7.0,2.1,0.08,2,9\n"s};
  for (const client::Format format : client::kFormats)
    seeds.push_back('\0' + SmallTableIn(client::Format::kCsv) + '\0' + SmallTableIn(format));
  return seeds;
}

}  // namespace levee::fuzz
