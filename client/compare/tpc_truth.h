// Judges the tracks that `levee submit tpc` wrote against the files of the frames' truth.
#pragma once

#include <string>
#include <vector>

#include "kernels/tpc/tracking/quality.h"

namespace levee::client {

// `results` is a directory of tables, and `truths` has an entry for each of its frames in turn. That is a frame that
// `levee generate tpc --truth charges` wrote, or a directory with `particles` and labelled `clusters`. The field is
// that of their conditions, if they have any. Throws InvalidInput.
tpc::TrackQuality JudgeAgainstTruth(const std::string& results, const std::vector<std::string>& truths);

}  // namespace levee::client
