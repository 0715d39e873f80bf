// The reader of one format of tables. The build names it in LEVEE_FUZZED_FORMAT, and makes a program for each.
#include "client/formats/columnar/table_text.h"

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/memory_file.h"
#include "tests/fuzz/small_table.h"

namespace levee::fuzz {
namespace {

constexpr client::Format kFormat = client::Format::LEVEE_FUZZED_FORMAT;

}  // namespace

void RunInput(std::string_view input) {
  constexpr size_t kMostTextOfByte = 1 << 16;  // Deflate and a dictionary of labels each make more text than they take.
  static const MemoryFile kFile;
  const std::string& path = kFile.Holding(input);
  const auto table = kFormat == client::Format::kNpz    ? client::OpenNpzRows(path)
                     : kFormat == client::Format::kJson ? OpenJsonRows(client::InputFile(path))
                                                        : OpenArrowRows(client::InputFile(path));
  size_t bytes = 0;
  for (std::string text; !(text = table->Read()).empty();) {
    Require(text.back() == '\n', "a part of the text is whole rows");
    Require((bytes += text.size()) <= kMostTextOfByte * input.size(), "the text is bounded by the file's size");
  }
}

std::vector<std::string> Seeds() { return {SmallTableIn(kFormat)}; }

}  // namespace levee::fuzz
