#include "kernels/device/gpu_launch.cuh"
#include "kernels/reduce/segments.h"
#include "kernels/reduce/write_sums.h"

#define LEVEE_REDUCE_KERNELS(T)                          \
  LEVEE_GPU_KERNEL(levee::reduce::SummariseTiles<T>);    \
  LEVEE_GPU_KERNEL(levee::reduce::SummariseSegments<T>); \
  LEVEE_GPU_KERNEL(levee::reduce::WriteSums<T>)

LEVEE_GPU_KERNEL(levee::reduce::CountsToOffsets);
LEVEE_REDUCE_KERNELS(int32_t);
LEVEE_REDUCE_KERNELS(int64_t);
LEVEE_REDUCE_KERNELS(uint32_t);
LEVEE_REDUCE_KERNELS(uint64_t);
LEVEE_REDUCE_KERNELS(float);
LEVEE_REDUCE_KERNELS(double);
