#include "kernels/device/each_item.h"
#include "kernels/device/gpu_launch.cuh"
#include "kernels/tpc/compression/encode.h"
#include "kernels/tpc/compression/model.h"
#include "kernels/tpc/uneven_work.h"

LEVEE_GPU_KERNEL(levee::tpc::EachItemByWarp<levee::tpc::ChooseKeepers>);
LEVEE_GPU_KERNEL(levee::tpc::EachItemByWarp<levee::tpc::CountRecords>);
LEVEE_GPU_KERNEL(levee::tpc::EachItemByWarp<levee::tpc::CopyChunks>);
LEVEE_GPU_KERNEL(levee::tpc::EachItemByWarp<levee::tpc::GatherTracks>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::PredictTracks>);
LEVEE_GPU_KERNEL(levee::tpc::RecordFreeClusters);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::ShareOutTables>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::CodeChunks>);
LEVEE_GPU_KERNEL(levee::tpc::EachItemByWarp<levee::tpc::SumWords>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::WriteChecksum>);
LEVEE_GPU_KERNEL(levee::tpc::PlaceRecords);
LEVEE_GPU_KERNEL(levee::tpc::CountTokens);
LEVEE_GPU_KERNEL(levee::tpc::PlaceChunks);
