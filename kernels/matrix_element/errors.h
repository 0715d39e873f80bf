#pragma once

#include "kernels/errors/error_record.h"

namespace levee {

// This pipeline reports these kinds of error.
struct MatrixElementError {
#define LEVEE_ERROR(number, enumerator, ...) static constexpr ErrorKind enumerator{number};
#include "kernels/matrix_element/errors.inc"
#undef LEVEE_ERROR
};

}  // namespace levee
