#include "kernels/device/gpu_launch.cuh"
#include "tests/unit/device_kernels.h"

LEVEE_GPU_KERNEL(levee::testing::EvaluateMath);
LEVEE_GPU_KERNEL(levee::testing::AppendNumbers);
