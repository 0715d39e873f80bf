find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
# Debian's CMake package for libzip insists on its command-line tools; pkg-config does not.
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)

# What a farm node links. It needs none of the kernels.
add_library(levee_client STATIC
  library/batch_queue.cc
  library/channel.cc
  library/client.cc
  library/control.cc
  library/process_call.cc
  library/response.cc
  library/result.cc
  library/sender.cc
  library/server_pool.cc
  library/table.cc)
target_link_libraries(levee_client PUBLIC levee_grpc_proto Threads::Threads)

# Files in and out.
add_library(levee_client_files STATIC
  compare/compare_tables.cc
  compare/table_reader.cc
  compare/tolerance.cc
  io/input_file.cc
  io/npy_reader.cc
  io/number_list.cc
  tables/npy_header.cc
  tables/npz_writer.cc
  tables/output_file.cc
  tables/table_writer.cc
  tables/text_writer.cc)
target_link_libraries(levee_client_files PUBLIC levee_client levee_guard levee_text fmt::fmt
  PRIVATE PkgConfig::LIBZIP ZLIB::ZLIB)

