#include "kernels/device/gpu_launch.cuh"
#include "kernels/ecal/reco/hit_kernels.h"

LEVEE_GPU_KERNEL(levee::ecal::StartFits);
LEVEE_GPU_KERNEL(levee::ecal::RestartFits);
LEVEE_GPU_KERNEL(levee::ecal::FinishFits);
LEVEE_GPU_KERNEL(levee::ecal::WholeFits);
LEVEE_GPU_KERNEL(levee::ecal::TimeDigis);
LEVEE_GPU_KERNEL(levee::ecal::ReportFits);
LEVEE_GPU_KERNEL(levee::ecal::WriteHits);
LEVEE_GPU_KERNEL(levee::ecal::SumHits);
LEVEE_GPU_KERNEL(levee::EachItem<levee::ecal::CalibrateHits>);
