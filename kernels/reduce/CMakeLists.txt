levee_kernel_library(levee_reduce SOURCES pipeline.cc segments.cc GPU kernels.cu LINK levee_pipeline)
