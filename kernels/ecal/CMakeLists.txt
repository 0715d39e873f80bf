add_subdirectory(conditions)

levee_kernel_library(levee_ecal
  SOURCES pipeline.cc schema.cc unpack_cpu.cc
  GPU unpack.cu
  LINK levee_ecal_conditions levee_reduce PkgConfig::isal)
