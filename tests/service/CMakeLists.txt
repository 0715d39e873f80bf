# The engine's own tests need no gRPC, so the sanitizer presets run them too.
add_library(levee_service_events STATIC support/events.cc support/server_process.cc)
target_link_libraries(levee_service_events PUBLIC levee_server_base levee_test_support)
target_compile_options(levee_service_events PRIVATE ${LEVEE_TEST_OPTIMISATION})
levee_test(levee-test-engine SOURCES engine_test.cc engine_parts_test.cc message_memory_test.cc
  LINK levee_engine levee_service_events)

levee_test(levee-test-simulation SOURCES simulation_test.cc LINK levee_engine)

if(NOT LEVEE_SERVICE)
  return()
endif()

add_library(levee_service_calls STATIC support/calls.cc support/connection.cc)
target_link_libraries(levee_service_calls PUBLIC levee_service_events levee_proto PRIVATE PkgConfig::GRPC)
target_compile_options(levee_service_calls PRIVATE ${LEVEE_TEST_OPTIMISATION})

levee_test(levee-test-service
  SOURCES access_test.cc capture_test.cc conditions_test.cc intervals_test.cc fault_test.cc flood_test.cc load_test.cc
    protocol_test.cc shared_memory_test.cc standing_test.cc
  LINK levee_service_calls levee_client levee_messages
  NEEDS levee-server
  ALONE Load.*)

add_executable(levee-soak soak.cc)
target_link_libraries(levee-soak PRIVATE levee_service_calls levee_test_mutation)
target_compile_options(levee-soak PRIVATE ${LEVEE_TEST_OPTIMISATION})
add_dependencies(levee-soak levee-server)
add_test(NAME Soak.Short COMMAND levee-soak --seconds 1)
set_tests_properties(Soak.Short PROPERTIES LABELS service)
