find_package(Threads REQUIRED)

add_library(levee_simulate STATIC
  damage_names.cc
  ecal_damage.cc ecal_fragment.cc ecal_particles.cc ecal_simulator.cc
  tpc/damage.cc tpc/detector.cc tpc/detector_layout.cc tpc/encoder.cc tpc/particles.cc tpc/response.cc
  tpc/simulator.cc)
target_link_libraries(levee_simulate PUBLIC levee_ecal_conditions levee_frd levee_guard levee_tpc_conditions Threads::Threads)
# The tests simulate much, and the demo little.
if(NOT LEVEE_TESTS)
  target_compile_options(levee_simulate PRIVATE ${LEVEE_SERVICE_OPTIMISATION})
endif()

add_library(levee_phase_space STATIC phase_space.cc)
target_link_libraries(levee_phase_space PUBLIC levee_matrix_element_text)
