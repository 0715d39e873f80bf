add_library(levee_matrix_element_plan STATIC plan/colour.cc plan/planner.cc plan/program.cc)
target_link_libraries(levee_matrix_element_plan PUBLIC levee_headers)

# What the command's readers share with the pipeline.
add_library(levee_matrix_element_text STATIC model/param_card.cc model/process_name.cc)
target_link_libraries(levee_matrix_element_text PUBLIC levee_text)

add_executable(levee-write-steps plan/write_steps.cc)
target_link_libraries(levee-write-steps PRIVATE levee_matrix_element_plan)
set_target_properties(levee-write-steps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT specialised_steps.inc COMMAND levee-write-steps specialised_steps.inc
  DEPENDS levee-write-steps)

levee_kernel_library(levee_matrix_element
  SOURCES conditions.cc evaluate/cpu_packs.cc model/generator_commands.cc pipeline.cc task_model.cc specialised_steps.inc
  GPU evaluate/kernels.cu
  LINK levee_matrix_element_plan levee_matrix_element_text levee_reduce)
target_include_directories(levee_matrix_element PRIVATE ${PROJECT_BINARY_DIR})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(levee_matrix_element PRIVATE evaluate/cpu_packs_avx2.cc evaluate/cpu_packs_avx512.cc)
  # Flattening needs the optimiser, in a debug build too. Sanitizers make it ten times slower to compile, and see the
  # same code on plain doubles in evaluate/cpu_packs.cc.
  set(flat -O2 -mfma -fno-sanitize=all)
  set_source_files_properties(evaluate/cpu_packs_avx2.cc PROPERTIES COMPILE_OPTIONS "${flat};-mavx2")
  set_source_files_properties(evaluate/cpu_packs_avx512.cc PROPERTIES COMPILE_OPTIONS "${flat};-mavx512dq")
endif()
