// The bytes of a table with two rows, as Levee writes it in each format. Fuzzers start from them.
#pragma once

#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "client/formats/tables/table_writer.h"
#include "tests/fuzz/input_folder.h"

namespace levee::fuzz {

inline std::string SmallTableIn(client::Format format) {
  const InputFolder folder("");
  const std::filesystem::path path = folder.path() / "table";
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
  return seed.str();
}

}  // namespace levee::fuzz
