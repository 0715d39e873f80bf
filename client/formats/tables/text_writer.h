// These writers make tables as text. A float has the fewest digits that read back as the same value of its type.
#pragma once

#include "client/formats/tables/table_writer.h"

namespace levee::client {

std::unique_ptr<TableWriter> MakeCsvWriter(const std::filesystem::path& path, bool append);

// Writes an array with one object a row, each on its own line.
std::unique_ptr<TableWriter> MakeJsonWriter(const std::filesystem::path& path, bool append);

// Returns the text as a cell of CSV, in quotes where it needs them.
std::string CsvCell(std::string_view text);

}  // namespace levee::client
