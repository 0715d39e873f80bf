// Writes a table to a file as its rows arrive, in memory that does not grow with the table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <array>
#include "client/library/table.h"

namespace levee::client {

enum class Format : uint8_t { kCsv, kNpz, kJson, kArrow };
inline constexpr std::array kFormats{Format::kCsv, Format::kNpz, Format::kJson, Format::kArrow};

// The extension includes its dot.
std::string_view ExtensionOf(Format format);

// A row that belongs to no event has this value in the columns `event` and `entry`. CSV leaves the cell empty, and JSON
// and Arrow have null.
inline constexpr uint64_t kNoEvent = UINT64_MAX;

struct OutputColumn {
  Column column;
  // If there are labels, a value is an index into them, and the file holds the text. They are in UTF-8, and the same in
  // every call.
  std::span<const std::string> labels = {};
  // For a blank column, CSV leaves the cells empty, and JSON and Arrow have null. npz holds the values.
  bool blank = false;
  std::string_view unit = {};  // Only Arrow has a place for the unit, and takes it from the first call.
  bool uniform = false;        // All rows of this call have the same value.

  // Returns whether a value of this column may be kNoEvent.
  bool names_event() const {
    return (column.name == "event" || column.name == "entry") && column.type == Type::kUint64;
  }
};

// Calls throw std::runtime_error, which names the file, if it cannot be written.
class TableWriter {
 public:
  virtual ~TableWriter() = default;

  // Every call has the same columns. The first may have no rows, and still gives the file its header.
  virtual void Append(size_t rows, std::span<const OutputColumn> columns) = 0;
  // Works as Append does. `owner` keeps the values of all columns but the uniform ones, so they may be read later.
  virtual void AppendShared(size_t rows, std::span<const OutputColumn> columns,
                            const std::shared_ptr<const void>& /*owner*/) {
    Append(rows, columns);
  }
  // Writes out all rows so far. Another writer can go on from the files as they are now.
  virtual void Flush() {}
  // The file is complete only after Close.
  virtual void Close() = 0;
};

// A writer may keep files named PATH.*.part until Close. With `append`, it goes on from the files that an earlier
// writer of the same columns left at a Flush, if there are any.
std::unique_ptr<TableWriter> MakeTableWriter(Format format, const std::filesystem::path& path, bool append = false);

// Throws std::runtime_error for a binary format, in which a column cannot change its type.
[[noreturn]] void RefuseChangeOfType(std::string_view change, std::string_view container);

}  // namespace levee::client
