#pragma once

#include "client/formats/tables/table_writer.h"

namespace levee::client {

// Writes NumPy's archive, with one array a column. A member of an archive has to be written in one piece, so each
// column waits in a file beside `path` until Close.
std::unique_ptr<TableWriter> MakeNpzWriter(const std::filesystem::path& path, bool append);

}  // namespace levee::client
