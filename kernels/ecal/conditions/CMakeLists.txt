levee_kernel_library(levee_ecal_conditions
  SOURCES compile.cc crystal_table.cc defaults.cc endcap_map.cc geometry.cc global_table.cc
  LINK levee_text)
