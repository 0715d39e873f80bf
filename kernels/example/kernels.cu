#include "kernels/device/gpu_launch.cuh"
#include "kernels/example/find_hits.h"

LEVEE_GPU_KERNEL(levee::example::FindHits);
