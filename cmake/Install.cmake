# cmake --install: the component "programs", and as "development" the libraries for find_package(Levee).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
set(levee_include_dir ${CMAKE_INSTALL_INCLUDEDIR}/levee)
set(levee_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Levee)

# Installs a library as Levee::NAME, with those of ours that it links and that no earlier call has installed.
function(levee_install component target)
  get_target_property(installed ${target} EXPORT_NAME)
  if(installed)
    return()
  endif()
  string(REGEX REPLACE "^levee_" "" name ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(${target} INTERFACE $<INSTALL_INTERFACE:cxx_std_20>)
  if(NOT component STREQUAL "kernels")
    # The experiments' frameworks load their modules as shared libraries.
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  endif()
  install(TARGETS ${target} EXPORT ${component}
    ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/levee INCLUDES DESTINATION ${levee_include_dir})
  get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
  string(REGEX MATCHALL "levee_[a-z0-9_]+" links "${links}")
  foreach(link IN LISTS links)
    levee_install(${component} ${link})
  endforeach()
endfunction()

function(levee_install_component component)
  foreach(target IN LISTS ARGN)
    levee_install(${component} ${target})
  endforeach()
  install(EXPORT ${component} NAMESPACE Levee:: FILE Levee-${component}.cmake DESTINATION ${levee_package_dir})
endfunction()

levee_install_component(common levee_tpc_decompress)
levee_install_component(kernels levee_kernels)
install(DIRECTORY common kernels DESTINATION ${levee_include_dir} FILES_MATCHING REGEX "\\.(h|cuh|inc)$")

if(LEVEE_SERVICE)
  set_target_properties(levee levee-server PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS levee levee-server COMPONENT programs)
  install(PROGRAMS client/demo TYPE BIN RENAME levee-demo COMPONENT programs)
  install(FILES README.md CHANGELOG.md NOTICE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/levee COMPONENT programs)
  install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/levee COMPONENT programs)
  # What builds images and packages is of no use without the source.
  install(DIRECTORY deploy DESTINATION ${CMAKE_INSTALL_DATADIR}/levee COMPONENT programs
    REGEX "/deploy/(Dockerfile|compose|packages|runtime-packages)$" EXCLUDE)

  levee_install_component(client levee_client levee_frd)
  install(DIRECTORY client/library DESTINATION ${levee_include_dir}/client FILES_MATCHING PATTERN *.h
    PATTERN internal EXCLUDE)
  install(FILES client/io/frd_file.h DESTINATION ${levee_include_dir}/client/io)
  install(FILES client/formats/bytes/input_file.h client/formats/bytes/output_file.h
    DESTINATION ${levee_include_dir}/client/formats/bytes)
  install(DIRECTORY proto DESTINATION ${levee_include_dir} FILES_MATCHING REGEX "\\.(h|proto)$")
  install(DIRECTORY ${PROJECT_BINARY_DIR}/proto/levee DESTINATION ${levee_include_dir} FILES_MATCHING PATTERN *.h)
endif()

configure_file(cmake/LeveeConfig.cmake.in LeveeConfig.cmake @ONLY)
write_basic_package_version_file(LeveeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/LeveeConfig.cmake ${PROJECT_BINARY_DIR}/LeveeConfigVersion.cmake
  DESTINATION ${levee_package_dir})
