// The reader of .npy files.
#include "client/formats/readers/npy_reader.h"
#include "client/formats/tables/npy_header.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/memory_file.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  constexpr uint64_t kMaxRowBytes = 1024;
  constexpr int kMaxRows = 1000;  // Empty rows take no bytes, so a short file can have billions.
  static const MemoryFile kFile;
  client::InputFile file(kFile.Holding(input));
  client::NpyReader reader(file, kMaxRowBytes);
  for (int rows = 0; rows < kMaxRows; ++rows) {
    const std::optional<std::string> row = reader.Next();
    if (!row) break;
    Require(row->size() <= kMaxRowBytes, "a row is within the limit");
    Require(row->size() % SizeOf(reader.type()) == 0, "a row is whole values");
  }
}

std::vector<std::string> Seeds() {
  using client::EncodeNpyHeader;
  const std::string values(24, '\x01');
  return {EncodeNpyHeader({"<f8", false, {3}}) + values, EncodeNpyHeader({">i2", false, {3, 4}}) + values,
          EncodeNpyHeader({"|b1", true, {1, 24}}) + values};
}

}  // namespace levee::fuzz
