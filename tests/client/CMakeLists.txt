levee_test(levee-test-client SOURCES library_test.cc readers_test.cc tables_test.cc alerts_test.cc
    bottleneck_test.cc call_window_test.cc
  LINK levee_client levee_client_files levee_alerts PkgConfig::LIBZIP)
levee_test(levee-test-command
  SOURCES command_fixture.cc commands_test.cc conformance_test.cc farm_test.cc matrix_element_test.cc submit_test.cc
    tpc_test.cc tpc_tracks_test.cc
  LINK levee_capture levee_client levee_client_files levee_frd levee_service_events
  NEEDS levee levee-server)

# The two programs as they are with kernels/example in the registry, in bin/example/.
add_executable(example-levee)
add_executable(example-levee-server)
target_link_libraries(example-levee PRIVATE levee_command levee_example_registry)
target_link_libraries(example-levee-server PRIVATE levee_server_main levee_example_registry)
foreach(program levee levee-server)
  set_target_properties(example-${program} PROPERTIES
    OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/example)
endforeach()
