#include "kernels/device/each_item.h"
#include "kernels/device/gpu_launch.cuh"
#include "kernels/tpc/tracking/fit/fit.h"
#include "kernels/tpc/tracking/fit/output.h"
#include "kernels/tpc/tracking/search/crowding.h"
#include "kernels/tpc/tracking/search/recount.h"

LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::DescribeRows>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::MakePoints>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::SumNeighbours>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::MarkCrowdedPoints>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::ReportCrowding>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::LinkPoints>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::MarkSeeds>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::FollowSeeds>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::FollowCandidates>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::SelectCandidates>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::OwnPoints>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::TurnToSectorTracks>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::ExtendSectorTracks>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::FillPieces>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::MeasureChains>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::FitTracks>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::DetectOverflow>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::StartRecount>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::RelinkPoints>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::ListSeeds>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::RecountSeeds>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::FinishRecount>);
LEVEE_GPU_KERNEL(levee::EachItem<levee::tpc::WriteTracks>);
LEVEE_GPU_KERNEL(levee::tpc::PlaceSeeds);
LEVEE_GPU_KERNEL(levee::tpc::PlaceCandidates);
LEVEE_GPU_KERNEL(levee::tpc::PlaceSectorTracks);
LEVEE_GPU_KERNEL(levee::tpc::PlacePieces);
LEVEE_GPU_KERNEL(levee::tpc::PlaceTracks);
LEVEE_GPU_KERNEL(levee::tpc::FinishTracks);
LEVEE_GPU_KERNEL(levee::tpc::WriteTrackHits);
