# What the command's readers share with the pipeline.
add_library(levee_matrix_element_text STATIC model/param_card.cc model/particles.cc model/process.cc model/process_line.cc)
target_link_libraries(levee_matrix_element_text PUBLIC levee_text)

# Planning and compiling run on the host, once for each process.
add_library(levee_matrix_element_plan STATIC
  model/couplings.cc model/generator_commands.cc model/line_matching.cc
  plan/colour.cc plan/diagrams.cc plan/layout.cc plan/plan_builder.cc plan/planner.cc
  compile/ptx.cc compile/stages.cc compile/trace.cc)
target_link_libraries(levee_matrix_element_plan PUBLIC levee_headers levee_matrix_element_text)
foreach(host_code levee_matrix_element_text levee_matrix_element_plan)
  target_compile_options(${host_code} PRIVATE ${LEVEE_SERVICE_OPTIMISATION})
endforeach()

levee_kernel_library(levee_matrix_element
  SOURCES compile/compiled_plan.cc conditions.cc evaluate/cpu_packs.cc evaluation.cc pipeline.cc plan_cache.cc
    planner_thread.cc task_model.cc ../device/gpu/ptx_module.cc
  GPU evaluate/kernels.cu
  LINK levee_matrix_element_plan levee_reduce ${CMAKE_DL_LIBS})
if(LEVEE_WITH_CUDA)
  target_link_libraries(levee_matrix_element PRIVATE CUDA::cudart_static)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(levee_matrix_element PRIVATE evaluate/cpu_packs_avx2.cc evaluate/cpu_packs_avx512.cc)
  # Flattening needs the optimiser, in a debug build too. Sanitizers make it ten times slower to compile, and see the
  # same code on plain doubles in evaluate/cpu_packs.cc.
  set(flat -O2 -mfma -fno-sanitize=all)
  set_source_files_properties(evaluate/cpu_packs_avx2.cc PROPERTIES COMPILE_OPTIONS "${flat};-mavx2")
  set_source_files_properties(evaluate/cpu_packs_avx512.cc PROPERTIES COMPILE_OPTIONS "${flat};-mavx512dq")
endif()
