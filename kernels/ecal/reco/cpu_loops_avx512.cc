#include "kernels/ecal/reco/cpu_loops.h"

namespace levee::ecal {

const CpuLoops kAvx512Loops{FitSubdetector<Pack16>, TimeSubdetector<Pack16>};

}  // namespace levee::ecal
