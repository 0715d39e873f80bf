#pragma once

#include "kernels/errors/error_record.h"

namespace levee {

// The clustering reports these kinds of error, in both pipelines that have it.
struct ClusterError {
#define LEVEE_ERROR(number, enumerator, ...) static constexpr ErrorKind enumerator{number};
#include "kernels/ecal_clusters/errors.inc"
#undef LEVEE_ERROR
};

}  // namespace levee
