find_package(ZLIB REQUIRED)

add_library(levee_frd STATIC client/io/frd_event.cc client/io/frd_file.cc client/formats/bytes/input_file.cc
  client/formats/bytes/output_file.cc client/formats/bytes/staging_directory.cc)
target_link_libraries(levee_frd PUBLIC levee_headers PRIVATE ZLIB::ZLIB PkgConfig::isal)
