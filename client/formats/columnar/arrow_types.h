// The writer and the reader of Arrow IPC files share these constants.
#pragma once

#include <nanoarrow/nanoarrow.h>

#include <array>
#include <string_view>

namespace levee::client {

// A file starts with these bytes, padded to eight, and ends with them.
inline constexpr std::string_view kArrowMagic = "ARROW1";
inline constexpr size_t kArrowPaddedMagicBytes = 8;

// Lists Arrow's type for each value of Type.
inline constexpr std::array kArrowTypes{
    NANOARROW_TYPE_UINT8, NANOARROW_TYPE_UINT16, NANOARROW_TYPE_UINT32, NANOARROW_TYPE_UINT64, NANOARROW_TYPE_INT8,
    NANOARROW_TYPE_INT16, NANOARROW_TYPE_INT32,  NANOARROW_TYPE_INT64,  NANOARROW_TYPE_FLOAT,  NANOARROW_TYPE_DOUBLE};

}  // namespace levee::client
