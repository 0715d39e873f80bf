# cpack reads this once for each generator.
if(CPACK_GENERATOR STREQUAL "DEB")
  set(component debian)
else()
  set(component bundle)
  set(CPACK_STRIP_FILES OFF)  # The bundle strips what it holds.
endif()
set(CPACK_INSTALL_CMAKE_PROJECTS ${CPACK_LEVEE_BUILD_DIR} Levee programs / ${CPACK_LEVEE_BUILD_DIR} Levee ${component} /)
