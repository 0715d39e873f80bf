add_subdirectory(conditions)
add_subdirectory(cluster)

levee_kernel_library(levee_ecal
  SOURCES unpack/crc16.cc pipeline.cc schema.cc unpack/unpack_cpu.cc reco/cpu_loops.cc reco/reconstruct.cc
  GPU unpack/unpack.cu reco/kernels.cu
  LINK levee_ecal_cluster levee_ecal_conditions levee_reduce PkgConfig::isal)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(levee_ecal PRIVATE reco/cpu_loops_avx2.cc reco/cpu_loops_avx512.cc)
  # Flattening needs the optimiser, in a debug build too.
  set_source_files_properties(reco/cpu_loops_avx2.cc PROPERTIES COMPILE_OPTIONS "-O2;-mavx2;-mfma")
  set_source_files_properties(reco/cpu_loops_avx512.cc PROPERTIES COMPILE_OPTIONS "-O2;-mavx512dq;-mfma")
endif()
