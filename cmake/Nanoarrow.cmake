# The target nanoarrow: Apache Arrow's small C library, which reads and writes Arrow IPC files. It is linked statically.

set(NANOARROW_VERSION_MAJOR 0)
set(NANOARROW_VERSION_MINOR 10)
set(NANOARROW_VERSION_PATCH 0)
set(NANOARROW_VERSION ${NANOARROW_VERSION_MAJOR}.${NANOARROW_VERSION_MINOR}.${NANOARROW_VERSION_PATCH})
set(nanoarrow_checksum 45bdbdb008868ebec3efd33e5ccebda2a01846d15d1d06e7c878b6cbaec8c66b)

set(LEVEE_SOURCES_DIR ${PROJECT_SOURCE_DIR}/build-sources CACHE PATH
  "Where the sources of libraries are kept. For a host without a network, copy this directory from another")
set(nanoarrow_dir ${LEVEE_SOURCES_DIR}/nanoarrow-${NANOARROW_VERSION})
if(NOT EXISTS ${nanoarrow_dir})
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND ${CMAKE_CURRENT_LIST_DIR}/fetch-nanoarrow ${NANOARROW_VERSION} ${nanoarrow_checksum} ${nanoarrow_dir})
endif()
configure_file(${nanoarrow_dir}/nanoarrow/nanoarrow_config.h.in nanoarrow/nanoarrow_config.h)

pkg_check_modules(LZ4 REQUIRED IMPORTED_TARGET GLOBAL liblz4)
file(GLOB nanoarrow_sources ${nanoarrow_dir}/nanoarrow/common/*.c ${nanoarrow_dir}/nanoarrow/ipc/*.c)
foreach(name builder emitter refmap verifier)
  list(APPEND nanoarrow_sources ${nanoarrow_dir}/flatcc/runtime/${name}.c)
endforeach()
add_library(nanoarrow STATIC ${nanoarrow_sources} formats/columnar/arrow_memory.cc)
set_source_files_properties(${nanoarrow_dir}/nanoarrow/common/utils.c PROPERTIES
  COMPILE_DEFINITIONS "malloc=LeveeArrowMalloc;realloc=LeveeArrowRealloc")
target_include_directories(nanoarrow SYSTEM PUBLIC ${nanoarrow_dir} ${CMAKE_CURRENT_BINARY_DIR}
  PRIVATE ${nanoarrow_dir}/flatcc/include)
target_compile_definitions(nanoarrow PRIVATE NANOARROW_IPC_WITH_LZ4)
# The work is done by memcpy and LZ4, so optimising this library would only make the build longer.
target_compile_options(nanoarrow PRIVATE -O0 -U_FORTIFY_SOURCE)
target_link_libraries(nanoarrow PRIVATE PkgConfig::LZ4)
set_target_properties(nanoarrow PROPERTIES UNITY_BUILD OFF C_COMPILER_LAUNCHER "${CMAKE_CXX_COMPILER_LAUNCHER}")

# Both libraries are under the Apache licence, whose text comes with flatcc.
install(FILES ${nanoarrow_dir}/flatcc/LICENSE ${nanoarrow_dir}/flatcc/NOTICE
  DESTINATION share/doc/levee/third-party/nanoarrow-and-flatcc COMPONENT programs)
