#include "kernels/ecal/reco/cpu_loops.h"

namespace levee::ecal {

const CpuLoops kAvx2Loops{FitSubdetector<Pack8>, TimeSubdetector<Pack8>};

}  // namespace levee::ecal
