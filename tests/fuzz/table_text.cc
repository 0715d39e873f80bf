// The reader of one format of tables. The build names it in LEVEE_FUZZED_FORMAT, and makes a program for each.
#include "client/formats/columnar/table_text.h"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <sstream>

#include "client/formats/tables/table_writer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/memory_file.h"

namespace levee::fuzz {
namespace {

constexpr client::Format kFormat = client::Format::LEVEE_FUZZED_FORMAT;

std::string SeedIn(client::Format format) {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("levee-seed-" + std::to_string(getpid()));
  const std::array<uint64_t, 2> events{1, client::kNoEvent};
  const std::array<float, 2> values{0.5F, 2};
  const std::array<uint8_t, 2> kinds{1, 0};
  const std::array<std::string, 2> labels{"a", "b"};
  const std::array<client::OutputColumn, 3> columns{
      {{{"event", client::Type::kUint64, std::as_bytes(std::span(events))}},
       {{"x", client::Type::kFloat32, std::as_bytes(std::span(values))}},
       {{"kind", client::Type::kUint8, std::as_bytes(std::span(kinds))}, labels}}};
  const auto writer = MakeTableWriter(format, path);
  writer->Append(events.size(), columns);
  writer->Close();
  std::ostringstream seed;
  seed << std::ifstream(path, std::ios::binary).rdbuf();
  std::filesystem::remove(path);
  return seed.str();
}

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

std::vector<std::string> Seeds() { return {SeedIn(kFormat)}; }

}  // namespace levee::fuzz
