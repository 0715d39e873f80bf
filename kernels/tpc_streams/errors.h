#pragma once

#include "kernels/errors/error_record.h"

namespace levee {

// The kinds of error of this pipeline.
struct StreamError {
#define LEVEE_ERROR(number, enumerator, ...) static constexpr ErrorKind enumerator{number};
#include "kernels/tpc_streams/errors.inc"
#undef LEVEE_ERROR
};

}  // namespace levee
