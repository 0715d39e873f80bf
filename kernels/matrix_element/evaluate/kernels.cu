#include "kernels/device/gpu_launch.cuh"
#include "kernels/matrix_element/evaluate/kernels.h"
#include "kernels/matrix_element/evaluate/prepare.h"
#include "kernels/matrix_element/evaluate/specialised.h"

LEVEE_GPU_KERNEL(levee::matrix_element::AdaptPlans);
LEVEE_GPU_KERNEL(levee::matrix_element::PreparePoints);
LEVEE_GPU_KERNEL(levee::matrix_element::EvaluateAny);
LEVEE_GPU_KERNEL(levee::matrix_element::EvaluateLarge);
LEVEE_GPU_KERNEL(levee::matrix_element::WriteValues);
LEVEE_GPU_KERNEL(levee::matrix_element::TopsTwoGluons);
LEVEE_GPU_KERNEL(levee::matrix_element::TopsThreeGluons);
LEVEE_GPU_KERNEL(levee::matrix_element::TopsFourGluons);
LEVEE_GPU_KERNEL(levee::matrix_element::TopsWGluon);
