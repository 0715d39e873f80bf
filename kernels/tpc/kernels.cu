#include "kernels/device/gpu_launch.cuh"
#include "kernels/tpc/cluster/order_clusters.h"
#include "kernels/tpc/cluster/write_tables.h"
#include "kernels/tpc/decode/find_pages.h"
#include "kernels/tpc/decode/lost_pages.h"
#include "kernels/tpc/decode/settle_frame.h"
#include "kernels/tpc/decode/sort_digits.h"
#include "kernels/tpc/row_quota.h"

LEVEE_GPU_KERNEL(levee::tpc::GuessStretches);
LEVEE_GPU_KERNEL(levee::tpc::JoinStretches);
LEVEE_GPU_KERNEL(levee::tpc::ListPages);
LEVEE_GPU_KERNEL(levee::tpc::WeighWindows);
LEVEE_GPU_KERNEL(levee::tpc::SettleFrame);
LEVEE_GPU_KERNEL(levee::tpc::TakeCensus);
LEVEE_GPU_KERNEL(levee::tpc::WriteFrameRow);
LEVEE_GPU_KERNEL(levee::tpc::ClearHeartbeats);
LEVEE_GPU_KERNEL(levee::tpc::CountHeartbeats);
LEVEE_GPU_KERNEL(levee::tpc::ReportLostPages);
LEVEE_GPU_KERNEL(levee::tpc::CheckPages);
LEVEE_GPU_KERNEL(levee::tpc::ReportFaults);
LEVEE_GPU_KERNEL(levee::tpc::ClearSlices);
LEVEE_GPU_KERNEL(levee::tpc::SumSlices);
LEVEE_GPU_KERNEL(levee::tpc::SortDigits<levee::tpc::SortPass::kCount>);
LEVEE_GPU_KERNEL(levee::tpc::SortDigits<levee::tpc::SortPass::kPlace>);
LEVEE_GPU_KERNEL(levee::tpc::ApplyRowQuota);
LEVEE_GPU_KERNEL(levee::tpc::FindNoisyPads);
LEVEE_GPU_KERNEL(levee::tpc::ScanNarrowRows);
LEVEE_GPU_KERNEL(levee::tpc::ScanWideRows);
LEVEE_GPU_KERNEL(levee::tpc::OrderClusters);
LEVEE_GPU_KERNEL(levee::tpc::WriteClusters);
LEVEE_GPU_KERNEL(levee::tpc::CountCells);
LEVEE_GPU_KERNEL(levee::tpc::WriteDigits);
