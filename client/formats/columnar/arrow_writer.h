#pragma once

#include "client/formats/tables/table_writer.h"

namespace levee::client {

// Writes an Arrow IPC file, which is also known as Feather version 2. Its record batches are compressed with LZ4,
// several at a time on threads of their own. That removes nearly all bytes of the columns that repeat an event's
// numbers.
std::unique_ptr<TableWriter> MakeArrowWriter(const std::filesystem::path& path, bool append);

}  // namespace levee::client
