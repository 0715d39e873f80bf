#pragma once

#include "kernels/errors/error_record.h"

namespace levee {

enum class ErrorKind : uint16_t {
#define LEVEE_ERROR(number, enumerator, ...) enumerator = (number),
#include "kernels/errors/error_table.inc"
#undef LEVEE_ERROR
};

}  // namespace levee
