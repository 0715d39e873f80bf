# The kernels know nothing of gRPC, Protobuf or Prometheus. Link levee_kernels for all of them.

find_package(PkgConfig REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET GLOBAL libisal)

# Only code that launches kernels needs to know which back ends there are.
add_library(levee_backends INTERFACE)
target_compile_definitions(levee_backends INTERFACE LEVEE_WITH_CUDA=$<BOOL:${LEVEE_WITH_CUDA}>
  $<$<BOOL:${LEVEE_HIP}>:LEVEE_WITH_HIP=1>)

levee_kernel_library(levee_device
  SOURCES device/arena.cc device/simd_width.cc device/device.cc device/fault.cc
  GPU device/gpu/gpu_device.cc device/gpu/kernels.cu)
if(LEVEE_WITH_CUDA)
  target_link_libraries(levee_device PRIVATE CUDA::cudart_static)
elseif(LEVEE_HIP)
  target_link_libraries(levee_device PRIVATE hip::host)
endif()

if(LEVEE_TESTS)
  find_package(Boost CONFIG REQUIRED COMPONENTS context)
  levee_kernel_library(levee_emulator SOURCES device/emulator/emulator.cc LINK levee_device Boost::context)
endif()

levee_kernel_library(levee_guard SOURCES errors/error_record.cc)

levee_kernel_library(levee_pipeline
  SOURCES pipeline/lane.cc pipeline/options.cc pipeline/products.cc pipeline/schema.cc pipeline/output_copier.cc
  GPU pipeline/kernels.cu
  LINK levee_device levee_guard levee_text)

# The registry: a folder for each pipeline.
set(pipelines
  ecal
  reduce
  matrix_element
  tpc
  ecal_clusters
  tpc_streams
)
foreach(folder IN LISTS pipelines)
  add_subdirectory(${folder})
endforeach()

# Writes the lists that registry.cc and errors/error_record.cc include, and links the pipelines to `target`.
function(levee_register target)
  set(directory ${CMAKE_CURRENT_BINARY_DIR}/${target}_lists)
  set(names "")
  set(errors "")
  foreach(folder IN LISTS ARGN)
    string(APPEND names "LEVEE_PIPELINE(${folder})\n")
    file(GLOB own_errors CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/${folder}/errors.inc)
    if(own_errors)
      string(APPEND errors "#include \"kernels/${folder}/errors.inc\"\n")
    endif()
    target_link_libraries(${target} PUBLIC levee_${folder})
  endforeach()
  file(CONFIGURE OUTPUT ${directory}/pipelines.inc CONTENT "${names}")
  file(CONFIGURE OUTPUT ${directory}/pipeline_errors.inc CONTENT "${errors}")
  target_include_directories(${target} PRIVATE ${directory})
endfunction()

levee_kernel_library(levee_kernels SOURCES registry.cc)
levee_register(levee_kernels ${pipelines})
target_include_directories(levee_guard PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/levee_kernels_lists)

# The registry with the example's line in it. In a program that links these objects, they stand in for those of the
# libraries above.
if(LEVEE_TESTS)
  if(NOT "example" IN_LIST pipelines)
    add_subdirectory(example)
    list(APPEND pipelines example)
  endif()
  add_library(levee_example_registry OBJECT errors/error_record.cc registry.cc)
  levee_register(levee_example_registry ${pipelines})
endif()
