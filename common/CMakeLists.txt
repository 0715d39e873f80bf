# What the kernels, the server and the client share. It knows no detector and no device.

find_package(fmt CONFIG REQUIRED GLOBAL)

add_library(levee_headers INTERFACE)
target_link_libraries(levee_headers INTERFACE fmt::fmt)
target_include_directories(levee_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_options(levee_headers INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>")

add_library(levee_text STATIC text/csv.cc text/numbers.cc text/word_table.cc text/words.cc)
target_link_libraries(levee_text PUBLIC levee_headers)
