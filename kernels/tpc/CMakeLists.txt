levee_kernel_library(levee_tpc_conditions
  SOURCES conditions/calibration.cc conditions/conditions.cc conditions/correction_file.cc conditions/link_map.cc
    conditions/wiring_tables.cc
  LINK levee_text)

add_subdirectory(compression)
add_subdirectory(tracking)

levee_kernel_library(levee_tpc
  SOURCES cluster/find_clusters.cc decode/decode.cc pipeline.cc row_quota.cc schema.cc settings.cc tracking/stage.cc
    tracking/tables.cc
  GPU kernels.cu
  LINK levee_tpc_compress levee_tpc_conditions levee_tpc_tracking levee_reduce)
