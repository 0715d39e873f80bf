// The flags of `levee generate tpc` that describe the detector and the species of the particles.
#pragma once

#include <vector>

#include "client/cli/pipelines/pipeline_files.h"
#include "client/simulate/tpc/simulator.h"

namespace levee::client {

std::vector<GeneratorSetting> WithDetectorSettings(std::vector<GeneratorSetting> others);

// These throw WrongSetting.
tpc::Detector DetectorOf(const GenerateRequest& request);
void ChooseSpecies(const GenerateRequest& request, tpc::FrameOptions& options);

}  // namespace levee::client
