find_package(ZLIB REQUIRED)

add_library(levee_frd STATIC ${CMAKE_CURRENT_LIST_DIR}/frd_event.cc ${CMAKE_CURRENT_LIST_DIR}/frd_file.cc)
target_link_libraries(levee_frd PUBLIC levee_headers PRIVATE ZLIB::ZLIB PkgConfig::isal)
