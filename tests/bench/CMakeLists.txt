add_executable(levee-bench-ecal ecal_bench.cc)
target_link_libraries(levee-bench-ecal PRIVATE levee_test_support)

add_executable(levee-bench-matrix-element matrix_element_bench.cc)
target_link_libraries(levee-bench-matrix-element PRIVATE levee_test_support)

add_executable(levee-bench-tpc tpc_bench.cc)
target_link_libraries(levee-bench-tpc PRIVATE levee_test_tracks)

if(LEVEE_WITH_CUDA)
  add_executable(levee-bench-reduce reduce_bench.cu)
  target_link_libraries(levee-bench-reduce PRIVATE levee_test_support levee_backends)
endif()

if(LEVEE_SERVICE)
  add_executable(levee-bench-grpc grpc_bench.cc grpc_echo.cc)
  target_link_libraries(levee-bench-grpc PRIVATE levee_service_calls levee_engine levee_wire PkgConfig::GRPC)
  add_dependencies(levee-bench-grpc levee-server)
  add_executable(levee-bench-shared-memory shared_memory_bench.cc)
  target_link_libraries(levee-bench-shared-memory PRIVATE levee_client levee_service_events)
  add_dependencies(levee-bench-shared-memory levee-server)

  add_executable(levee-bench-points points_bench.cc)
  target_link_libraries(levee-bench-points PRIVATE levee_service_calls)
  add_dependencies(levee-bench-points levee-server)
endif()
