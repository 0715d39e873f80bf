levee_kernel_library(levee_example SOURCES pipeline.cc GPU kernels.cu LINK levee_reduce)
