#include "client/formats/tables/text_writer.h"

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

// A Syntax holds what differs between CSV and JSON. Names and labels are identifiers, which the library checks, so
// neither needs escapes.
struct Syntax {
  bool json;
  std::string_view quote;
  std::string_view blank;
};

// A Cell prepares one column for the inner loop, so that its type is looked at once a call, not once a row.
struct Cell {
  using Printer = char* (*)(char* out, const Cell& cell, size_t row);

  std::string prefix;
  const std::byte* values;
  std::span<const std::string> labels;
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
  return Put(Put(Put(out, cell.syntax->quote), cell.labels[index]), cell.syntax->quote);
}

char* PrintBlank(char* out, const Cell& cell, size_t /*row*/) { return Put(out, cell.syntax->blank); }

Cell::Printer PrinterOf(const OutputColumn& output) {
  if (output.blank) return PrintBlank;
  const bool names_event = output.column.name == "event" || output.column.name == "entry";
  if (names_event && output.column.type == Type::kUint64) return PrintEvent;
  return VisitType(output.column.type, [&]<class T>(T /*zero*/) -> Cell::Printer {
    return output.labels.empty() ? PrintNumber<T> : PrintLabel<T>;
  });
}

class TextWriter : public TableWriter {
 public:
  TextWriter(const std::filesystem::path& path, Syntax syntax) : file_(path), syntax_(syntax), buffer_(kBufferBytes) {}

  void Append(size_t rows, std::span<const OutputColumn> columns) override {
    if (!started_) Start(columns);
    const size_t longest_row = Prepare(columns);
    if (buffer_.size() < longest_row) buffer_.resize(longest_row);
    for (size_t row = 0; row < rows; ++row) {
      if (buffer_.size() - used_ < longest_row) Flush();
      used_ = static_cast<size_t>(PrintRow(buffer_.data() + used_, row) - buffer_.data());
    }
  }

  void Close() override {
    Flush();
    if (syntax_.json) file_.Write(started_ ? "\n]\n" : "[]\n");
    file_.Close();
  }

 private:
  void Start(std::span<const OutputColumn> columns) {
    started_ = true;
    std::string header;
    for (const OutputColumn& output : columns) header.append(header.empty() ? "" : ",").append(output.column.name);
    file_.Write(syntax_.json ? "[" : header + "\n");
  }

  // Returns the most characters that a row can take.
  size_t Prepare(std::span<const OutputColumn> columns) {
    cells_.clear();
    size_t longest_row = kMaxNumberChars;
    for (const OutputColumn& output : columns) {
      std::string prefix = cells_.empty() ? "" : ",";
      if (syntax_.json) prefix.append("\"").append(output.column.name).append("\":");
      size_t longest_label = 0;
      for (const std::string& label : output.labels) longest_label = std::max(longest_label, label.size());
      longest_row += prefix.size() + kMaxNumberChars + longest_label;
      cells_.push_back({std::move(prefix), output.column.bytes.data(), output.labels, &syntax_, PrinterOf(output)});
    }
    return longest_row;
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

  void Flush() { file_.Write({buffer_.data(), std::exchange(used_, 0)}); }

  OutputFile file_;
  Syntax syntax_;
  std::vector<Cell> cells_;
  std::vector<char> buffer_;
  size_t used_ = 0;
  bool started_ = false;
  bool has_rows_ = false;
};

}  // namespace

std::unique_ptr<TableWriter> MakeCsvWriter(const std::filesystem::path& path) {
  return std::make_unique<TextWriter>(path, Syntax{.json = false, .quote = "", .blank = ""});
}

std::unique_ptr<TableWriter> MakeJsonWriter(const std::filesystem::path& path) {
  return std::make_unique<TextWriter>(path, Syntax{.json = true, .quote = "\"", .blank = "null"});
}

}  // namespace levee::client
