find_package(Threads REQUIRED)

add_library(levee_simulate STATIC
  damage_names.cc
  ecal_damage.cc ecal_fragment.cc ecal_simulator.cc
  tpc_damage.cc tpc_detector_layout.cc tpc_encoder.cc tpc_particles.cc tpc_response.cc tpc_simulator.cc)
target_link_libraries(levee_simulate PUBLIC levee_ecal_conditions levee_frd levee_guard levee_tpc_conditions Threads::Threads)

add_library(levee_phase_space STATIC phase_space.cc)
target_link_libraries(levee_phase_space PUBLIC levee_matrix_element_text)
