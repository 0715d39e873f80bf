#include "kernels/device/gpu_launch.cuh"
#include "kernels/pipeline/copy_out.h"

LEVEE_GPU_KERNEL(levee::PackErrors);
LEVEE_GPU_KERNEL(levee::CopyOut);
