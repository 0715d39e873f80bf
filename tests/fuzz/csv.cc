// The CSV reader gives the same rows, or the same refusal, however its input is cut into chunks.
#include "common/text/csv.h"

#include "common/invalid_input.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {
namespace {

std::string Transcript(std::string_view text, size_t chunk) {
  std::string seen;
  CsvReader reader("f.csv", {{"id"}, {"x", false}, {"name", false}}, [&seen](const CsvRow& row) {
    seen += std::to_string(row.line()) + ":" + std::to_string(row.Number<int64_t>(0));
    if (row.Has(1)) seen += "|" + FloatText(row.Number<float>(1));
    seen.append("|").append(row.Text(2)).append("\n");
  });
  try {
    for (size_t at = 0; at < text.size(); at += chunk) reader.Feed(text.substr(at, chunk));
    seen += std::to_string(reader.Finish());
  } catch (const InvalidInput& refusal) {
    Require(std::string_view(refusal.what()).starts_with("f.csv, line "), "a refusal names the file and the line");
    seen += refusal.what();
  }
  return seen;
}

}  // namespace

void RunInput(std::string_view input) {
  Require(Transcript(input, input.size()) == Transcript(input, 1 + input.size() % 7), "chunks make no difference");
}

std::vector<std::string> Seeds() {
  return {"id,x,name\n1,2.5,a\n-7,1e-3,\"b,\"\"c\"\"\nd\"\n",
          "\xEF\xBB\xBFsep=;\r\nTitle\r\nX;ID\r\n1,5;1.2e1\r\n;\r\n", "# id\tx\r+3\tnan\r# note\r4.0\t\xE2\x88\x92.5"};
}

}  // namespace levee::fuzz
