levee_test(levee-test-client SOURCES library_test.cc readers_test.cc tables_test.cc
  LINK levee_client levee_client_files PkgConfig::LIBZIP)
levee_test(levee-test-command
  SOURCES command_fixture.cc commands_test.cc conformance_test.cc farm_test.cc matrix_element_test.cc submit_test.cc
    tpc_test.cc tpc_tracks_test.cc
  LINK levee_capture levee_client levee_client_files levee_frd levee_service_events
  NEEDS levee levee-server)
