#include "client/formats/tables/text_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "client/formats/bytes/output_file.h"

namespace levee::client {
namespace {

constexpr size_t kBufferBytes = 1 << 20;
constexpr size_t kMaxNumberChars = 32;

// A Syntax holds what differs between CSV and JSON. Names are identifiers, which the library checks, so they need
// no escapes.
struct Syntax {
  bool json;
  std::string (*quote)(std::string_view label);
  std::string_view blank;
};

std::string JsonString(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += static_cast<unsigned char>(letter) < ' ' ? fmt::format("\\u{:04x}", +letter) : std::string(1, letter);
  }
  return quoted + '"';
}

// A Cell prepares one column for the inner loop, so that its type is looked at once a call, not once a row.
struct Cell {
  using Printer = char* (*)(char* out, const Cell& cell, size_t row);

  std::string prefix;
  const std::byte* values;
  std::vector<std::string> labels;  // The labels have their quotes.
  const Syntax* syntax;
  Printer print;
};

char* Put(char* out, std::string_view text) { return std::copy(text.begin(), text.end(), out); }

template <class T>
T ValueAt(const Cell& cell, size_t row) {
  T value;
  std::memcpy(&value, cell.values + row * sizeof(T), sizeof(T));
  return value;
}

template <class T>
char* PrintNumber(char* out, const Cell& cell, size_t row) {
  const T value = ValueAt<T>(cell, row);
  if constexpr (std::is_floating_point_v<T>) {
    if (cell.syntax->json && !std::isfinite(value)) return Put(out, cell.syntax->blank);
  }
  return std::to_chars(out, out + kMaxNumberChars, value).ptr;
}

char* PrintEvent(char* out, const Cell& cell, size_t row) {
  return ValueAt<uint64_t>(cell, row) == kNoEvent ? Put(out, cell.syntax->blank)
                                                  : PrintNumber<uint64_t>(out, cell, row);
}

template <class T>
char* PrintLabel(char* out, const Cell& cell, size_t row) {
  const auto index = static_cast<size_t>(+ValueAt<T>(cell, row));
  if (index >= cell.labels.size()) return Put(out, cell.syntax->blank);
  return Put(out, cell.labels[index]);
}

char* PrintBlank(char* out, const Cell& cell, size_t /*row*/) { return Put(out, cell.syntax->blank); }

Cell::Printer PrinterOf(const OutputColumn& output) {
  if (output.blank) return PrintBlank;
  if (output.names_event()) return PrintEvent;
  return VisitType(output.column.type, [&]<class T>(T /*zero*/) -> Cell::Printer {
    return output.labels.empty() ? PrintNumber<T> : PrintLabel<T>;
  });
}

class TextWriter : public TableWriter {
 public:
  TextWriter(const std::filesystem::path& path, bool append, Syntax syntax)
      : file_(path, append),
        syntax_(syntax),
        started_(file_.earlier_bytes() > 0),
        has_rows_(file_.earlier_bytes() > 1) {}

  void Append(size_t rows, std::span<const OutputColumn> columns) override {
    if (cells_.empty()) Start(columns);
    for (size_t i = 0; i < columns.size(); ++i) {
      cells_[i].values = columns[i].column.bytes.data();
      cells_[i].print = PrinterOf(columns[i]);
    }
    for (size_t row = 0; row < rows; ++row) {
      if (buffer_.size() - used_ < longest_row_) EmptyBuffer();
      used_ = static_cast<size_t>(PrintRow(buffer_.data() + used_, row) - buffer_.data());
    }
  }

  void Flush() override {
    EmptyBuffer();
    file_.Flush();
  }

  void Close() override {
    EmptyBuffer();
    if (syntax_.json) file_.Write(started_ ? "\n]\n" : "[]\n");
    file_.Close();
  }

 private:
  void Start(std::span<const OutputColumn> columns) {
    std::string header;
    for (const OutputColumn& output : columns) {
      header.append(header.empty() ? "" : ",").append(output.column.name);
      Cell cell{.prefix = cells_.empty() ? "" : ",", .syntax = &syntax_};
      if (syntax_.json) cell.prefix.append("\"").append(output.column.name).append("\":");
      size_t longest_label = 0;
      for (const std::string& label : output.labels)
        longest_label = std::max(longest_label, cell.labels.emplace_back(syntax_.quote(label)).size());
      longest_row_ += cell.prefix.size() + kMaxNumberChars + longest_label;
      cells_.push_back(std::move(cell));
    }
    buffer_.resize(std::max(kBufferBytes, longest_row_));
    if (!std::exchange(started_, true)) file_.Write(syntax_.json ? "[" : header + "\n");
  }

  char* PrintRow(char* out, size_t row) {
    if (!syntax_.json) {
      for (const Cell& cell : cells_) {
        out = cell.print(out, cell, row);
        *out++ = ',';
      }
      out[-1] = '\n';
      return out;
    }
    out = Put(out, std::exchange(has_rows_, true) ? ",\n{" : "\n{");
    for (const Cell& cell : cells_) out = cell.print(Put(out, cell.prefix), cell, row);
    return Put(out, "}");
  }

  void EmptyBuffer() { file_.Write({buffer_.data(), std::exchange(used_, 0)}); }

  OutputFile file_;
  Syntax syntax_;
  std::vector<Cell> cells_;
  size_t longest_row_ = kMaxNumberChars;
  std::vector<char> buffer_;
  size_t used_ = 0;
  bool started_ = false;
  bool has_rows_ = false;
};

}  // namespace

std::string CsvCell(std::string_view text) {
  if (text.find_first_of("\",;\t\r\n#") == std::string_view::npos) return std::string(text);
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::unique_ptr<TableWriter> MakeCsvWriter(const std::filesystem::path& path, bool append) {
  return std::make_unique<TextWriter>(path, append, Syntax{.json = false, .quote = CsvCell, .blank = ""});
}

std::unique_ptr<TableWriter> MakeJsonWriter(const std::filesystem::path& path, bool append) {
  return std::make_unique<TextWriter>(path, append, Syntax{.json = true, .quote = JsonString, .blank = "null"});
}

}  // namespace levee::client
