find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
# Debian's CMake package for libzip insists on its command-line tools; pkg-config does not.
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)

# Answers, without the calls that bring them.
add_library(levee_client_result STATIC library/response.cc library/result.cc library/table.cc)
target_link_libraries(levee_client_result PUBLIC levee_proto)

# What a farm node links. Of the kernels it needs only the decompressor, which runs on the host.
add_library(levee_client STATIC
  library/batch_queue.cc
  library/channel.cc
  library/client.cc
  library/control.cc
  library/process_call.cc
  library/region.cc
  library/sender.cc
  library/server_pool.cc
  library/staging.cc)
target_link_libraries(levee_client PUBLIC levee_client_result levee_grpc_proto levee_tpc_decompress Threads::Threads)

# Files in and out.
add_library(levee_client_files STATIC
  compare/compare_tables.cc
  compare/table_reader.cc
  compare/tolerance.cc
  compare/tpc_truth.cc
  io/lhe_header.cc
  io/lhe_reader.cc
  io/line_reader.cc
  io/npy_reader.cc
  io/number_list.cc
  io/point_table.cc
  io/tpc_frames.cc
  tables/compressed_file.cc
  tables/npy_header.cc
  tables/npz_writer.cc
  tables/table_writer.cc
  tables/text_writer.cc)
target_link_libraries(levee_client_files PUBLIC levee_client_result levee_frd levee_guard levee_matrix_element_text fmt::fmt
  levee_tpc_decompress levee_tpc_quality
  PRIVATE levee_simulate PkgConfig::LIBZIP ZLIB::ZLIB)

add_library(levee_trouble STATIC command/trouble.cc)
target_link_libraries(levee_trouble PUBLIC levee_proto PRIVATE fmt::fmt)

add_library(levee_command OBJECT
  command/bench.cc
  command/capture_finder.cc
  command/compare.cc
  command/conditions.cc
  command/decompress.cc
  command/describe.cc
  command/error_text.cc
  command/error_words.cc
  command/extract.cc
  command/generate.cc
  command/interrupt.cc
  command/job_submitter.cc
  command/main.cc
  command/output_directory.cc
  command/progress.cc
  command/replay.cc
  command/session.cc
  command/status.cc
  command/submit.cc
  command/summary.cc
  command/terminal.cc
  command/watch.cc
  pipelines/ecal_files.cc
  pipelines/job_input.cc
  pipelines/matrix_element_files.cc
  pipelines/pipeline_files.cc
  pipelines/reduce_files.cc
  pipelines/tpc_files.cc)
target_link_libraries(levee_command PRIVATE levee_client levee_client_files levee_phase_space levee_server levee_simulate
  levee_trouble CLI11::CLI11)
add_executable(levee)
target_link_libraries(levee PRIVATE levee_command)
# Parsing arguments gains nothing from optimisation, which trebles the time to compile CLI11.
set_source_files_properties(command/main.cc PROPERTIES
  COMPILE_DEFINITIONS LEVEE_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)

# A test builds the examples against an installation. This only gives them compile commands, for clang-tidy.
add_library(levee_examples OBJECT EXCLUDE_FROM_ALL example/farm_node.cc example/kernels_alone.cc)
target_link_libraries(levee_examples PRIVATE levee_headers)
