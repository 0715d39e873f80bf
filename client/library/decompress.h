// This file turns the table "compressed" of the pipeline "tpc" back into clusters. For a stream that was stored, call
// tpc::Decompress.
#pragma once

#include "client/library/result.h"
#include "kernels/tpc/compression/decompress.h"

namespace levee::client {

// Throws as Result::table and tpc::Decompress do. A frame that failed has no stream, which counts as a cut one.
inline tpc::DecompressedFrame DecompressClusters(const Result& result) {
  tpc::DecompressedFrame frame = tpc::Decompress(result.table("compressed").column("bytes").bytes);
  frame.event = result.id().event;
  return frame;
}

}  // namespace levee::client
