find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
# Debian's CMake package for libzip insists on its command-line tools; pkg-config does not.
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)
include(${PROJECT_SOURCE_DIR}/cmake/Nanoarrow.cmake)

add_compile_options(${LEVEE_SERVICE_OPTIMISATION})

# Answers, without the calls that bring them.
add_library(levee_client_result STATIC library/internal/response.cc library/result.cc library/table.cc)
target_link_libraries(levee_client_result PUBLIC levee_proto)

# What a farm node links. Of the kernels it needs only the decompressor, which runs on the host.
add_library(levee_client STATIC
  library/internal/batch_queue.cc
  library/internal/channel.cc
  library/client.cc
  library/control.cc
  library/internal/process_call.cc
  library/internal/region.cc
  library/internal/sender.cc
  library/internal/server_pool.cc
  library/internal/staging.cc
  library/internal/stripes.cc)
target_link_libraries(levee_client PUBLIC levee_client_result levee_grpc_proto levee_tpc_decompress Threads::Threads)

# Files in and out.
add_library(levee_client_files STATIC
  compare/compare_tables.cc
  formats/columnar/arrow_rows.cc
  formats/columnar/arrow_writer.cc
  formats/columnar/json_rows.cc
  formats/columnar/npz_rows.cc
  formats/columnar/table_text.cc
  formats/readers/table_reader.cc
  compare/tolerance.cc
  compare/tpc_truth.cc
  formats/readers/hit_table.cc
  formats/readers/lhe_header.cc
  formats/readers/lhe_reader.cc
  formats/bytes/line_reader.cc
  formats/readers/npy_reader.cc
  formats/readers/number_list.cc
  formats/readers/point_table.cc
  formats/readers/tpc_frames.cc
  formats/tables/compressed_file.cc
  formats/tables/lhe_weights.cc
  formats/tables/npy_header.cc
  formats/tables/npz_writer.cc
  formats/tables/table_writer.cc
  formats/tables/text_writer.cc)
target_link_libraries(levee_client_files PUBLIC levee_client_result levee_frd levee_guard levee_matrix_element_text fmt::fmt
  levee_tpc_decompress levee_tpc_quality
  PRIVATE levee_simulate nanoarrow nlohmann_json::nlohmann_json Threads::Threads PkgConfig::LIBZIP ZLIB::ZLIB)

add_library(levee_alerts STATIC cli/report/alerts.cc cli/report/bottleneck.cc)
target_link_libraries(levee_alerts PUBLIC levee_proto PRIVATE fmt::fmt)

add_library(levee_manifest STATIC cli/job/manifest.cc cli/report/terminal.cc)
target_link_libraries(levee_manifest PUBLIC levee_client_files PRIVATE levee_server_base nlohmann_json::nlohmann_json)

add_library(levee_result_folder STATIC cli/job/result_folder.cc)
target_link_libraries(levee_result_folder PUBLIC levee_manifest PRIVATE levee_kernels)

add_library(levee_command OBJECT
  cli/bench.cc
  cli/job/added_columns.cc
  cli/job/capture_finder.cc
  cli/job/compared_path.cc
  cli/job/usage_meter.cc
  cli/compare.cc
  cli/conditions.cc
  cli/decompress.cc
  cli/describe.cc
  cli/report/error_text.cc
  cli/report/error_words.cc
  cli/extract.cc
  cli/generate.cc
  cli/job/input_digests.cc
  cli/job/interrupt.cc
  cli/job/job_submitter.cc
  cli/main.cc
  cli/job/output_directory.cc
  cli/report/progress.cc
  cli/replay.cc
  cli/job/session.cc
  cli/job/unfinished_job.cc
  cli/job/job_output.cc
  cli/sets/diff.cc
  cli/sets/number_table.cc
  cli/sets/show.cc
  cli/sets/upload.cc
  cli/status.cc
  cli/submit.cc
  cli/report/summary.cc
  cli/watch.cc
  cli/pipelines/ecal_clusters_files.cc
  cli/pipelines/ecal_files.cc
  cli/pipelines/job_input.cc
  cli/pipelines/matrix_element_files.cc
  cli/pipelines/pipeline_files.cc
  cli/pipelines/point_sources.cc
  cli/pipelines/reduce_files.cc
  cli/pipelines/tpc_detector_settings.cc
  cli/pipelines/tpc_files.cc
  cli/pipelines/tpc_stream_files.cc
  cli/reweight.cc)
target_link_libraries(levee_command PRIVATE levee_client levee_client_files levee_phase_space levee_server levee_simulate
  levee_alerts levee_manifest levee_result_folder CLI11::CLI11 nlohmann_json::nlohmann_json OpenSSL::Crypto)
add_executable(levee)
target_link_libraries(levee PRIVATE levee_command)
# Parsing arguments gains nothing from optimisation, which trebles the time to compile CLI11.
set_source_files_properties(cli/main.cc PROPERTIES
  COMPILE_DEFINITIONS LEVEE_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)
# The same goes for writing one manifest with nlohmann_json.
set_source_files_properties(cli/job/manifest.cc PROPERTIES COMPILE_OPTIONS -O0)

# A test builds the examples against an installation. This only gives them compile commands, for clang-tidy.
add_library(levee_examples OBJECT EXCLUDE_FROM_ALL example/farm_node.cc example/kernels_alone.cc)
target_link_libraries(levee_examples PRIVATE levee_headers)
set_target_properties(levee_examples PROPERTIES UNITY_BUILD OFF)
