levee_kernel_library(levee_tpc_conditions SOURCES conditions.cc link_map.cc wiring_tables.cc LINK levee_text)

levee_kernel_library(levee_tpc
  SOURCES cluster/find_clusters.cc decode/decode.cc pipeline.cc ration.cc schema.cc settings.cc
  GPU kernels.cu
  LINK levee_tpc_conditions levee_reduce)
