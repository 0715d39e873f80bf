add_executable(levee-bench-ecal ecal_bench.cc)
target_link_libraries(levee-bench-ecal PRIVATE levee_test_support)

if(LEVEE_WITH_CUDA)
  add_executable(levee-bench-reduce reduce_bench.cu)
  target_link_libraries(levee-bench-reduce PRIVATE levee_test_support levee_backends)
endif()
