#include "kernels/device/gpu_launch.cuh"
#include "tests/bench/multiply_add.h"

LEVEE_GPU_KERNEL(levee::bench::MultiplyAdd<float>);
LEVEE_GPU_KERNEL(levee::bench::MultiplyAdd<double>);
