# The kernels know nothing of gRPC, Protobuf or Prometheus. Link levee_kernels for all of them.

find_package(PkgConfig REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET GLOBAL libisal)

add_library(levee_headers INTERFACE)
target_include_directories(levee_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_options(levee_headers INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>")

# Only code that launches kernels needs to know which back ends there are.
add_library(levee_backends INTERFACE)
target_compile_definitions(levee_backends INTERFACE LEVEE_WITH_CUDA=$<BOOL:${LEVEE_WITH_CUDA}>)

levee_kernel_library(levee_device
  SOURCES device/arena.cc device/cpu_lanes.cc device/device.cc device/fault.cc
  GPU device/cuda_device.cc device/fault.cu)
if(LEVEE_WITH_CUDA)
  target_link_libraries(levee_device PRIVATE CUDA::cudart_static)
endif()

if(LEVEE_TESTS)
  find_package(Boost CONFIG REQUIRED COMPONENTS context)
  levee_kernel_library(levee_emulator SOURCES device/emulator.cc LINK levee_device Boost::context)
endif()

levee_kernel_library(levee_guard SOURCES guard/error_record.cc)

levee_kernel_library(levee_pipeline
  SOURCES pipeline/lane.cc pipeline/products.cc pipeline/schema.cc
  GPU pipeline/kernels.cu
  LINK levee_device levee_guard levee_text)

add_subdirectory(text)
add_subdirectory(reduce)
add_subdirectory(ecal)
add_subdirectory(matrix_element)
add_subdirectory(tpc)

levee_kernel_library(levee_kernels SOURCES registry.cc LINK
  levee_ecal
  levee_matrix_element
  levee_reduce
  levee_tpc
)
