levee_kernel_library(levee_ecal_conditions
  SOURCES cluster_files.cc cms_dumps.cc cms_import.cc cms_import_global.cc compile.cc crystal_table.cc defaults.cc
    endcap_map.cc geometry.cc global_table.cc
  LINK levee_text)
