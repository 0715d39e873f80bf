levee_kernel_library(levee_ecal_cluster
  SOURCES schema.cc stage.cc
  GPU kernels.cu
  LINK levee_ecal_conditions levee_reduce)
