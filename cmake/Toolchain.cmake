# Compiler settings for every target, and the choice of GPU compiler.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# Most of a file's time goes into its headers, so the presets compile this many files as one. The release is compiled
# file by file, which shows any missing include.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Werror=thread-safety>")
if(LEVEE_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${LEVEE_SANITIZE};-fno-sanitize-recover=all;-O1;-g1>")
  add_link_options(-fsanitize=${LEVEE_SANITIZE})
  add_compile_definitions(LEVEE_SANITIZED)
endif()

set(LEVEE_SERVICE_OPTIMISATION "")
if(LEVEE_UNOPTIMISED_SERVICE)
  set(LEVEE_SERVICE_OPTIMISATION -O0)
endif()

find_program(LEVEE_CCACHE ccache)
if(LEVEE_CCACHE)
  # In this mode ccache does not run the preprocessor first, which would add a tenth to a first build.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_DEPEND=1 ${LEVEE_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${LEVEE_CCACHE})
endif()
# Logs and captures name the build by its id, which not every compiler asks for.
add_link_options(LINKER:--build-id)
find_program(LEVEE_MOLD mold)
if(LEVEE_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

set(LEVEE_WITH_CUDA OFF)
if(LEVEE_HIP)
  if(LEVEE_CUDA AND NOT LEVEE_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "LEVEE_CUDA and LEVEE_HIP are both ON, but a build has one GPU back end")
  endif()
  include(${CMAKE_CURRENT_LIST_DIR}/Hip.cmake)
elseif(LEVEE_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(CMAKE_CUDA_COMPILER)
    set(LEVEE_WITH_CUDA ON)
  elseif(NOT LEVEE_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "LEVEE_CUDA is ON, but nvcc was not found")
  endif()
endif()
if(LEVEE_WITH_CUDA)
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 90)
  endif()
  # The static runtime looks for the driver only when first called, so the same server starts on a node without one.
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
  # CMake before 3.25.2 does not know CUDA's C++20 flag.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA_STANDARD 20)
  find_package(CUDAToolkit 12 REQUIRED)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--fmad=false;-lineinfo>")
endif()
message(STATUS "Levee: CUDA back end ${LEVEE_WITH_CUDA}, HIP back end ${LEVEE_HIP}")

# Adds files that are compiled only for a GPU back end.
function(levee_gpu_sources target)
  if(LEVEE_WITH_CUDA)
    target_sources(${target} PRIVATE ${ARGN})
    set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  elseif(LEVEE_HIP)
    levee_hip_sources(${target} ${ARGN})
  endif()
endfunction()

# A static library of kernel code. Floats round the same on every back end only if the compiler neither fuses nor
# vectorises on its own.
function(levee_kernel_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;GPU;LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  levee_gpu_sources(${name} ${ARG_GPU})
  target_link_libraries(${name} PUBLIC levee_headers ${ARG_LINK} PRIVATE levee_backends)
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-tree-vectorize;-fno-math-errno;-Wno-psabi>")
  # What the compiler inlines depends on what it sees at once, and the benchmarks are to measure the release's kernels.
  if(NOT LEVEE_UNOPTIMISED_SERVICE AND NOT LEVEE_SANITIZE)
    set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  else()
    # GCC takes a file that is compiled together with others for a header.
    target_compile_options(${name} PRIVATE "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>")
  endif()
endfunction()
