// Judges the tracks that `levee submit tpc` wrote for one frame against the files of that frame's truth.
#pragma once

#include <string>

#include "kernels/tpc/tracking/quality.h"

namespace levee::client {

// `results` is a directory of CSV tables. `truth` is a frame that `levee generate tpc --truth charges` wrote, or a
// directory with `particles` and labelled `clusters`. The field is that of its conditions, if it has any. Throws
// InvalidInput.
tpc::TrackQuality JudgeAgainstTruth(const std::string& results, const std::string& truth);

}  // namespace levee::client
