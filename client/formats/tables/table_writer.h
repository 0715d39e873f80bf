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

enum class Format : uint8_t { kCsv, kNpz, kJson };
inline constexpr std::array kFormats{Format::kCsv, Format::kNpz, Format::kJson};

// The extension includes its dot.
std::string_view ExtensionOf(Format format);

// A row that belongs to no event has this value in the columns `event` and `entry`. CSV leaves the cell empty, and JSON
// has null.
inline constexpr uint64_t kNoEvent = UINT64_MAX;

struct OutputColumn {
  Column column;
  // If there are labels, a value is an index into them, and the file holds the text.
  std::span<const std::string> labels = {};
  // For a blank column, CSV leaves the cells empty and JSON has null. npz has no such thing, and holds the values.
  bool blank = false;
};

// Calls throw std::runtime_error, which names the file, if it cannot be written.
class TableWriter {
 public:
  virtual ~TableWriter() = default;

  // Every call has the same columns. The first may have no rows, and still gives the file its header.
  virtual void Append(size_t rows, std::span<const OutputColumn> columns) = 0;
  // The file is complete only after Close.
  virtual void Close() = 0;
};

std::unique_ptr<TableWriter> MakeTableWriter(Format format, const std::filesystem::path& path);

}  // namespace levee::client
