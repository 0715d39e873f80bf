add_library(levee_test_mutation STATIC ecal_samples.cc mutator.cc)
target_link_libraries(levee_test_mutation PUBLIC levee_simulate levee_test_support)

find_package(Threads REQUIRED)
add_executable(levee-mutate-soak soak.cc)
target_link_libraries(levee-mutate-soak PRIVATE levee_test_mutation Threads::Threads)
add_test(NAME MutateSoak.Short COMMAND levee-mutate-soak 512 1 2)
