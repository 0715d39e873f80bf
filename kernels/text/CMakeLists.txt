add_library(levee_text STATIC csv.cc numbers.cc word_table.cc words.cc)
target_link_libraries(levee_text PUBLIC levee_headers)
