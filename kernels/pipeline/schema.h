// What a pipeline says about itself: its input, options, tables, buffers and conditions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/errors/error_record.h"

namespace levee {

inline constexpr int kMaxTables = 12;
inline constexpr int kMaxColumns = 32;
inline constexpr int kMaxBuffers = 24;

enum class DataType : uint8_t { kU8, kU16, kU32, kU64, kI8, kI16, kI32, kI64, kF32, kF64 };

size_t SizeOf(DataType type);
// Returns NumPy's name of the type, from uint8 to float64.
std::string_view NameOf(DataType type);

struct ColumnSchema {
  std::string_view name;
  DataType type;
  std::string_view unit;
  std::string_view meaning;
};

struct TableSchema {
  std::string_view name;
  std::string_view meaning;
  bool by_default;  // A request that names no table gets those with this flag.
  std::vector<ColumnSchema> columns;
  bool only_by_name = false;  // Such a table came after its pipeline was released, so "all" leaves it out.
};

// A kernel can set such a flag on an event, with EventLog::SetFlag. A flag with a name is a column of the table
// `events`, for a request that names it or any table with `only_by_name`. A flag without a name gives the response
// its text as a notice.
struct FlagSchema {
  std::string_view name;
  std::string_view text;
};

struct OptionSchema {
  std::string_view name;
  std::string_view default_value;
  std::string_view meaning;
};

// An event can overflow such a buffer. It has the default capacity for one event in a normal run and in the reserve.
struct BufferSchema {
  std::string_view name;
  std::string_view meaning;
  uint64_t capacity;
  uint64_t reserve;
};

// Units are the parts of a detector by which errors are counted.
struct UnitSchema {
  std::string_view name;  // The name is "fed" or "sector", or empty if the pipeline has no units.
  int first = 0;
  int count = 0;
  int (*of)(const ErrorRecord&) = nullptr;  // The result is outside [first, first + count) if the record names no unit.
};

struct Schema {
  std::string_view name;
  std::string_view summary;
  std::string_view input;  // This text tells users what the bytes of one event are.
  uint64_t max_event_bytes = 0;
  uint32_t error_records = 1;  // One event keeps this many records. A pipeline that keeps one reports no more than one.
  UnitSchema units;
  std::vector<OptionSchema> options;
  std::vector<TableSchema> tables;
  std::vector<BufferSchema> buffers;
  std::vector<std::string_view> conditions_files;  // The pipeline reads these files of a set of conditions.
  // Each set has this much reserved for what CompileConditions returns. More than that comes out of the server's cache.
  size_t conditions_bytes = 0;
  std::vector<FlagSchema> event_flags;  // There are at most kEventFlagBits.
  std::string_view also_errors_of;  // The pipeline can run the stages of this other one, and report its kinds of error.
};

using Options = std::map<std::string, std::string, std::less<>>;

// A selection has the columns that a request wants, by their places in the schema.
struct Selection {
  std::array<uint32_t, kMaxTables> columns{};  // Each table has a mask, with a bit for each column.
  uint32_t event_flags = 0;                    // These flags of the schema are columns of the table `events`.

  bool Has(int table) const { return columns.at(table) != 0; }
  bool Has(int table, int column) const { return (columns.at(table) >> column & 1U) != 0; }
  bool operator==(const Selection&) const = default;
};

// Reads names of the form TABLE, TABLE.COLUMN or "all". No names give the default tables. "events" and "errors" come
// with every answer, so they are accepted and select nothing. Throws InvalidInput, which lists the known names.
Selection SelectColumns(const Schema& schema, std::span<const std::string> names);

// Returns the names of the tables, with those that "all" leaves out.
std::vector<std::string> EveryTable(const Schema& schema);

// Adds the defaults of the options that are not given. Throws InvalidInput for an unknown option.
Options CompleteOptions(const Schema& schema, Options given);

// This names a numeric column of the errors table and where it lies in an ErrorRecord. The columns `severity` and
// `stage` follow from `kind`, through the error table.
struct ErrorColumn {
  ColumnSchema schema;
  size_t offset;
};
std::span<const ErrorColumn> ErrorColumns();

}  // namespace levee
