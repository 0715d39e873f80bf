find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Test bodies gain nothing from optimisation, and it doubles the time to compile them.
set(LEVEE_TEST_OPTIMISATION -Og)
if(LEVEE_SANITIZE)
  set(LEVEE_TEST_OPTIMISATION -O0)
endif()

# levee_test(NAME SOURCES files... [GPU files...] [LINK targets...] [NEEDS programs...] [ALONE filter])
# A GoogleTest program in bin/, each of whose cases is a CTest test with its folder's name as a label. NEEDS names
# targets that it runs, and ALONE the cases that need the machine to themselves.
function(levee_test name)
  cmake_parse_arguments(ARG "" "ALONE" "SOURCES;GPU;LINK;NEEDS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  levee_gpu_sources(${name} ${ARG_GPU})
  target_link_libraries(${name} PRIVATE levee_test_support ${ARG_LINK} GTest::gmock GTest::gtest_main)
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${LEVEE_TEST_OPTIMISATION}>")
  if(ARG_NEEDS)
    add_dependencies(${name} ${ARG_NEEDS})
  endif()
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 300 LABELS ${folder})
  gtest_discover_tests(${name} TEST_FILTER "-${ARG_ALONE}" ${discovery})
  if(ARG_ALONE)
    gtest_discover_tests(${name} TEST_FILTER ${ARG_ALONE} ${discovery} RUN_SERIAL TRUE)
  endif()
endfunction()

add_subdirectory(support)
add_subdirectory(mutation)
add_subdirectory(fuzz)
add_subdirectory(unit)
add_subdirectory(conformance)
# The tests that hold a back end to the CPU's bytes and to the reference data.
add_custom_target(kernel-tests)
add_dependencies(kernel-tests levee-test-example levee-test-kernels levee-test-matrix-element levee-test-robustness
  levee-test-tpc levee-test-tpc-quality levee-test-tpc-tracking levee-test-conformance levee-test-matrix-element-reference
  levee-test-tpc-conformance levee-test-tpc-track-conformance levee-test-clusters levee-test-cluster-conformance)
if(LEVEE_BENCHMARKS)
  # They are built when they are run, and by .ci/release. In CI, clang-tidy reads them.
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
if(LEVEE_SERVICE OR LEVEE_ENGINE)
  add_subdirectory(service)
endif()
if(LEVEE_SERVICE)
  add_subdirectory(client)
  # What CI runs under ASan. The command's tests and the conformance tests are slow there, and reach the same code.
  add_custom_target(sanitized-tests)
  add_dependencies(sanitized-tests levee-soak levee-test-client levee-test-engine levee-test-example levee-test-input
    levee-test-kernels levee-test-matrix-element levee-test-robustness levee-test-service levee-test-simulation
    levee-test-tpc levee-test-tpc-tracking levee-test-clusters)
endif()
