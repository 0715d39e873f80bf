// Names what a file is, when it was given in place of another kind.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

namespace levee {

// Describes a file by its first bytes, as in "it is a zip archive; unpack it first". Returns nothing for an unknown
// format.
inline std::optional<std::string_view> OtherFormat(std::string_view start) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kKnown{{
      {"root", "it is a ROOT file; have the experiment's software write its raw data"},
      {"RAW_000", "it is an FRD file, for the pipeline ecal"},
      {"\x93NUMPY", "it is a NumPy array"},
      {"ARROW1", "it is an Arrow file"},
      {"PAR1", "it is a Parquet file"},
      {"PK\x03\x04", "it is a zip archive; unpack it first"},
      {"\xFD\x37zXZ", "it is compressed with xz; unpack it first, or use gzip"},
      {"\x28\xB5\x2F\xFD", "it is compressed with zstd; unpack it first, or use gzip"},
      {"BZh", "it is compressed with bzip2; unpack it first, or use gzip"},
      {"version https://git-lfs", "it is a Git LFS pointer; run git lfs pull"},
  }};
  for (const auto& [magic, what] : kKnown) {
    if (start.starts_with(magic)) return what;
  }
  return std::nullopt;
}

// Works as OtherFormat does, for a reader of binary data, to which text is another format too.
inline std::optional<std::string_view> OtherFormatOrText(std::string_view start) {
  const auto is_text = [](char c) { return (c >= ' ' && c <= '~') || c == '\t' || c == '\r' || c == '\n'; };
  if (const auto other = OtherFormat(start)) return other;
  if (!start.empty() && std::ranges::all_of(start, is_text)) return "it is text";
  return std::nullopt;
}

}  // namespace levee
