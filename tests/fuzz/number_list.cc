// The reader of lists of numbers. The first byte chooses the type.
#include "client/formats/readers/number_list.h"

#include <array>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/memory_file.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  using enum client::Type;
  constexpr std::array<std::optional<client::Type>, 7> kTypes{std::nullopt, kInt32,   kInt64,  kUint32,
                                                              kUint64,      kFloat32, kFloat64};
  constexpr uint64_t kMaxBytes = 256;
  if (input.empty()) return;
  const std::optional<client::Type> type = kTypes.at(static_cast<uint8_t>(input.front()) % kTypes.size());
  static const MemoryFile kFile;
  client::InputFile file(kFile.Holding(input.substr(1)));
  const client::NumberList list = ReadNumberList(file, type, kMaxBytes);
  Require(list.type == type.value_or(list.type), "the type is the one asked for");
  Require(list.bytes.size() <= kMaxBytes && list.bytes.size() % SizeOf(list.type) == 0,
          "whole values, within the limit");
}

std::vector<std::string> Seeds() {
  return {"#title\r\n1\r\n18446744073709551615\r\n-2.5e3\r\n", "\x01# comment\n\"7\";;\n-2147483648\n",
          "\x05nan\n\"1,5\"\n1e-46"};
}

}  // namespace levee::fuzz
