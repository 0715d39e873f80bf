#pragma once

#include "kernels/errors/error_record.h"

namespace levee {

// The kinds of error of this pipeline.
struct ReduceError {
#define LEVEE_ERROR(number, enumerator, ...) static constexpr ErrorKind enumerator{number};
#include "kernels/reduce/errors.inc"
#undef LEVEE_ERROR
};

}  // namespace levee
