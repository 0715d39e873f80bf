#include "kernels/device/gpu_launch.cuh"
#include "kernels/matrix_element/evaluate/interpret.h"
#include "kernels/matrix_element/evaluate/points.h"
#include "kernels/matrix_element/evaluate/write_values.h"

LEVEE_GPU_KERNEL(levee::matrix_element::IdentifyEvents);
LEVEE_GPU_KERNEL(levee::matrix_element::LoadPoints<false>);
LEVEE_GPU_KERNEL(levee::matrix_element::LoadPoints<true>);
LEVEE_GPU_KERNEL(levee::matrix_element::Interpret);
LEVEE_GPU_KERNEL(levee::matrix_element::FinishPoints);
LEVEE_GPU_KERNEL(levee::matrix_element::WriteValues);
