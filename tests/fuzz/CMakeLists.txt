add_custom_target(fuzzers)

# levee_fuzzer(NAME SOURCES files... LINK targets...)
# The program bin/levee-fuzz-NAME, from sources that define the two functions of fuzz.h. Outside the fuzz preset it is
# not built, but its sources are in the compile commands, for clang-tidy.
function(levee_fuzzer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  set(program levee-fuzz-${name})
  add_executable(${program} EXCLUDE_FROM_ALL ${ARG_SOURCES} $<TARGET_OBJECTS:levee_fuzz_driver>)
  target_link_libraries(${program} PRIVATE levee_headers ${ARG_LINK})
  target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${program})
endfunction()

add_library(levee_fuzz_driver OBJECT EXCLUDE_FROM_ALL driver.cc)
target_link_libraries(levee_fuzz_driver PRIVATE levee_headers)
configure_file(run ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/run-fuzzers COPYONLY)

levee_fuzzer(conditions SOURCES conditions.cc LINK levee_ecal_conditions)
levee_fuzzer(csv SOURCES csv.cc LINK levee_text)
levee_fuzzer(ecal SOURCES ecal.cc LINK levee_test_mutation)
levee_fuzzer(eemap SOURCES eemap.cc LINK levee_ecal_conditions)
levee_fuzzer(frd SOURCES frd.cc LINK levee_simulate ZLIB::ZLIB)
levee_fuzzer(reduce SOURCES reduce.cc LINK levee_test_support)

if(LEVEE_SERVICE)
  levee_fuzzer(compare SOURCES compare.cc LINK levee_client_files)
  levee_fuzzer(npy SOURCES npy.cc LINK levee_client_files)
  levee_fuzzer(numbers SOURCES number_list.cc LINK levee_client_files)
  levee_fuzzer(response SOURCES response.cc LINK levee_client_result)
  levee_fuzzer(capture SOURCES capture.cc LINK levee_capture)
  levee_fuzzer(known-faults SOURCES known_faults.cc LINK levee_engine)
  levee_fuzzer(wire SOURCES wire.cc LINK levee_messages levee_wire)
endif()
