// Every table that Levee writes can be read as the CSV that `--format csv` would have given. So one parser, and one set
// of rules for numbers, serves all formats.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "client/formats/bytes/input_file.h"

namespace levee::client {

// Calls throw InvalidInput, which names the file.
class TableText {
 public:
  virtual ~TableText() = default;

  // Returns the next part of the text, which is empty only at the end.
  virtual std::string Read() = 0;
  // Returns whether the file is CSV itself. In any other text, line N + 1 is row N of the table.
  virtual bool is_csv() const { return false; }
};

// Opens CSV, JSON, npz, Arrow or the clusters of a compressed.bin. All but npz may be gzipped.
std::unique_ptr<TableText> OpenTableText(const std::string& path);

// OpenTableText chooses among these by the start of the file.
std::unique_ptr<TableText> OpenArrowRows(InputFile file);
std::unique_ptr<TableText> OpenJsonRows(InputFile file);
std::unique_ptr<TableText> OpenNpzRows(const std::string& path);

// A binary file has at most so many columns, and a Read gives at most so many rows of it.
inline constexpr size_t kMaxTableColumns = 1000;
inline constexpr size_t kRowsPerRead = 1024;

}  // namespace levee::client
