find_package(ZLIB REQUIRED)

add_library(levee_test_support STATIC
  ecal_events.cc
  ecal_hits.cc
  environment.cc
  matrix_element_points.cc
  runner.cc
  tpc_frames.cc
)
target_link_libraries(levee_test_support PUBLIC levee_kernels levee_emulator levee_phase_space levee_simulate ZLIB::ZLIB)
set_source_files_properties(environment.cc PROPERTIES
  COMPILE_DEFINITIONS LEVEE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(levee_test_tracks STATIC tpc_clusters.cc tpc_figures.cc tpc_tracks.cc)
target_link_libraries(levee_test_tracks PUBLIC levee_test_support levee_tpc_decompress levee_tpc_quality)
