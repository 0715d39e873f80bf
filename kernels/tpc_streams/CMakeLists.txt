levee_kernel_library(levee_tpc_streams SOURCES pipeline.cc GPU kernels.cu LINK levee_tpc)
