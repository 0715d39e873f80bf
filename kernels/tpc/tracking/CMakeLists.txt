levee_kernel_library(levee_tpc_quality SOURCES quality.cc)
levee_kernel_library(levee_tpc_tracking SOURCES tracker.cc GPU kernels.cu LINK levee_device levee_reduce)
