# Generated code works only with the runtime that generated it, so it is made during the build.
# Only Protobuf's own package knows that it needs Abseil. Debian has none, and its Protobuf needs no Abseil.
find_package(Protobuf CONFIG QUIET GLOBAL)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED GLOBAL)
endif()
find_package(PkgConfig REQUIRED)
# Debian's CMake package for gRPC insists on plugins for other languages; pkg-config does not.
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET GLOBAL grpc++)
find_program(LEVEE_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

# A library of the messages in NAME.proto, and with GRPC, of its stubs too.
function(levee_proto_library target name)
  cmake_parse_arguments(ARG "GRPC" "" "LINK" ${ARGN})
  set(out ${CMAKE_CURRENT_BINARY_DIR})
  set(files ${out}/${name}.pb.cc ${out}/${name}.pb.h)
  set(flags --cpp_out=${out})
  if(ARG_GRPC)
    list(APPEND files ${out}/${name}.grpc.pb.cc ${out}/${name}.grpc.pb.h)
    list(APPEND flags --grpc_out=${out} --plugin=protoc-gen-grpc=${LEVEE_GRPC_PLUGIN})
  endif()
  add_custom_command(OUTPUT ${files}
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} ${flags} ${name}.proto
    DEPENDS ${name}.proto)
  add_library(${target} STATIC ${files})
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(${target} PUBLIC levee_headers protobuf::libprotobuf ${ARG_LINK})
  target_compile_options(${target} PRIVATE -w ${LEVEE_SERVICE_OPTIMISATION})
endfunction()

add_library(levee_wire STATIC wire/split_message.cc)
target_include_directories(levee_wire PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)

levee_proto_library(levee_proto levee/v1/levee)
levee_proto_library(levee_config_proto levee/v1/config)
levee_proto_library(levee_error_kind_proto levee/v1/error_kind)
levee_proto_library(levee_kserve_proto inference/kserve)
levee_proto_library(levee_grpc_proto levee/v1/service GRPC LINK levee_proto levee_wire PkgConfig::GRPC)
levee_proto_library(levee_health_proto grpc/health/v1/health GRPC LINK PkgConfig::GRPC)
