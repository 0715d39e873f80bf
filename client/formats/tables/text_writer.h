// These writers make tables as text. A float has the fewest digits that read back as the same value of its type.
#pragma once

#include "client/formats/tables/table_writer.h"

namespace levee::client {

std::unique_ptr<TableWriter> MakeCsvWriter(const std::filesystem::path& path);

// Writes an array with one object a row, each on its own line.
std::unique_ptr<TableWriter> MakeJsonWriter(const std::filesystem::path& path);

}  // namespace levee::client
