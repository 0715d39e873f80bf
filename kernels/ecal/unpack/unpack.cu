#include "kernels/device/gpu_launch.cuh"
#include "kernels/ecal/unpack/unpack.h"

LEVEE_GPU_KERNEL(levee::ecal::Unpack);
LEVEE_GPU_KERNEL(levee::ecal::WideUnpack);
LEVEE_GPU_KERNEL(levee::ecal::IndexRows);
LEVEE_GPU_KERNEL(levee::ecal::WriteDigis);
