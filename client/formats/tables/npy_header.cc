#include "client/formats/tables/npy_header.h"

#include <fmt/format.h>

#include <charconv>

#include "common/invalid_input.h"

namespace levee::client {
namespace {

constexpr size_t kHeaderBytes = 128;

void Skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

// Returns the text from the value of a key to the end of the dictionary.
std::string_view ValueOf(std::string_view text, std::string_view key) {
  size_t at = text.find(fmt::format("'{}'", key));
  if (at == std::string_view::npos) at = text.find(fmt::format("\"{}\"", key));
  if (at == std::string_view::npos) throw InvalidInput(fmt::format("the .npy header has no '{}'", key));
  text.remove_prefix(at + key.size() + 2);
  Skip(text, " :");
  return text;
}

std::string ParseDescr(std::string_view text) {
  if (text.starts_with('[')) throw InvalidInput("the array holds records; save the one field that you want");
  const size_t end = text.starts_with('\'') || text.starts_with('"') ? text.find(text[0], 1) : std::string_view::npos;
  if (end == std::string_view::npos) throw InvalidInput("the .npy header has a broken 'descr'");
  return std::string(text.substr(1, end - 1));
}

bool ParseOrder(std::string_view text) {
  if (text.starts_with("True") || text.starts_with("False")) return text.starts_with("True");
  throw InvalidInput("the .npy header has a broken 'fortran_order'");
}

std::vector<uint64_t> ParseShape(std::string_view text) {
  if (!text.starts_with('(')) throw InvalidInput("the .npy header has a broken 'shape'");
  text.remove_prefix(1);
  std::vector<uint64_t> shape;
  for (Skip(text, " "); !text.starts_with(')'); Skip(text, "L, ")) {  // Python 2 wrote 3L.
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) throw InvalidInput("the .npy header has a broken 'shape'");
    text.remove_prefix(static_cast<size_t>(end - text.data()));
  }
  return shape;
}

}  // namespace

std::string DescrOf(Type type) { return fmt::format("<{}{}", NameOf(type).front(), SizeOf(type)); }

std::string EncodeNpyHeader(const NpyHeader& header) {
  std::string shape;
  for (const uint64_t length : header.shape) shape += fmt::format("{},", length);
  std::string bytes(kNpyMagic);
  bytes += {1, 0, static_cast<char>(kHeaderBytes - kNpyMagic.size() - 4), 0};
  bytes += fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}", header.descr,
                       header.fortran_order ? "True" : "False", shape);
  bytes.resize(kHeaderBytes - 1, ' ');
  return bytes + '\n';
}

NpyHeader ParseNpyDictionary(std::string_view text) {
  return {ParseDescr(ValueOf(text, "descr")), ParseOrder(ValueOf(text, "fortran_order")),
          ParseShape(ValueOf(text, "shape"))};
}

}  // namespace levee::client
