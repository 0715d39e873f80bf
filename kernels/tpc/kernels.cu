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
LEVEE_GPU_KERNEL(levee::tpc::EachItemByWarp<levee::tpc::SumSlices>);
LEVEE_GPU_KERNEL(levee::tpc::SortDigits<levee::tpc::SortPass::kCount,128,12,1,0>);
LEVEE_GPU_KERNEL(levee::tpc::SortDigits<levee::tpc::SortPass::kCount,128,12,0,0>);
LEVEE_GPU_KERNEL(levee::tpc::SortDigits<levee::tpc::SortPass::kPlace,128,12,1,0>);
LEVEE_GPU_KERNEL(levee::tpc::SortDigits<levee::tpc::SortPass::kPlace,128,6,1,4096>);
LEVEE_GPU_KERNEL(levee::tpc::SortDigits<levee::tpc::SortPass::kPlace,128,8,1,2816>);
LEVEE_GPU_KERNEL(levee::tpc::SortDigits<levee::tpc::SortPass::kPlace,128,12,0,0>);
LEVEE_GPU_KERNEL(levee::tpc::SortDigits<levee::tpc::SortPass::kPlace,192,6,1,4096>);
LEVEE_GPU_KERNEL(levee::tpc::ApplyRowQuota);
LEVEE_GPU_KERNEL(levee::tpc::FindNoisyPads);
LEVEE_GPU_KERNEL(levee::tpc::ScanRows<0,106,100,256,6,1>);
LEVEE_GPU_KERNEL(levee::tpc::ScanRows<106,152,138,256,5,1>);
LEVEE_GPU_KERNEL(levee::tpc::ScanRows<0,106,100,192,7,1>);
LEVEE_GPU_KERNEL(levee::tpc::ScanRows<106,152,138,192,5,1>);
LEVEE_GPU_KERNEL(levee::tpc::ScanRows<0,106,100,256,6,0>);
LEVEE_GPU_KERNEL(levee::tpc::ScanRows<106,152,138,256,5,0>);
LEVEE_GPU_KERNEL(levee::tpc::ScanRows<0,106,100,128,7,1>);
LEVEE_GPU_KERNEL(levee::tpc::ScanRows<106,152,138,128,5,1>);
LEVEE_GPU_KERNEL(levee::tpc::OrderClusters);
LEVEE_GPU_KERNEL(levee::tpc::WriteClusters);
LEVEE_GPU_KERNEL(levee::tpc::CountCells);
LEVEE_GPU_KERNEL(levee::tpc::WriteDigits);
