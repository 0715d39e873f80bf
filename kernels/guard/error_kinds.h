#pragma once

#include "kernels/guard/error_record.h"

namespace levee {

enum class ErrorKind : uint16_t {
#define LEVEE_ERROR(number, enumerator, ...) enumerator = (number),
#include "kernels/guard/error_table.inc"
#undef LEVEE_ERROR
};

}  // namespace levee
