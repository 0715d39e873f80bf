# Compiles .cu files for AMD GPUs. hipcc is called directly, since CMake's own HIP language cannot find Debian's ROCm.

find_program(LEVEE_HIPCC hipcc HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin REQUIRED)
find_package(hip CONFIG REQUIRED HINTS ENV ROCM_PATH PATHS /opt/rocm)

# Floats round as on the other back ends: nothing is fused, division and roots are exact, and denormals are kept.
set(LEVEE_HIP_FLAGS -std=c++20 -O3 -DNDEBUG -fPIC -DLEVEE_WITH_HIP=1
  -ffp-contract=off -fhip-fp32-correctly-rounded-divide-sqrt -fno-gpu-flush-denormals-to-zero)
list(TRANSFORM LEVEE_HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE levee_hip_targets)
list(APPEND LEVEE_HIP_FLAGS ${levee_hip_targets})
if(LEVEE_CCACHE)
  set(levee_hip_launcher ${LEVEE_CCACHE})
endif()

function(levee_hip_sources target)
  # Generated includes have to be there before the first compilation.
  get_target_property(generated ${target} SOURCES)
  list(FILTER generated INCLUDE REGEX "\\.inc$")
  foreach(source IN LISTS ARGN)
    if(NOT source MATCHES "\\.cu$")
      target_sources(${target} PRIVATE ${source})
      continue()
    endif()
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
    string(MAKE_C_IDENTIFIER ${name} stem)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${stem}.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${levee_hip_launcher} ${LEVEE_HIPCC} ${LEVEE_HIP_FLAGS} -I${PROJECT_SOURCE_DIR} -I${PROJECT_BINARY_DIR}
        -MD -MF ${object}.d -x hip -c ${path} -o ${object}
      DEPENDS ${path} ${generated} DEPFILE ${object}.d
      COMMENT "Building HIP object ${name}" VERBATIM)
    target_sources(${target} PRIVATE ${object})
  endforeach()
endfunction()
