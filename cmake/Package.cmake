# cpack: a .deb, and a tarball that brings its libraries. Each is the component "programs" and one of the two below,
# which a plain cmake --install leaves out.

set(levee_debian COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES deploy/systemd/levee.service DESTINATION lib/systemd/system ${levee_debian})
install(FILES deploy/systemd/levee.sysusers DESTINATION lib/sysusers.d RENAME levee.conf ${levee_debian})
install(FILES deploy/systemd/levee.default DESTINATION /etc/default RENAME levee ${levee_debian})
install(FILES deploy/systemd/server.textproto DESTINATION /etc/levee ${levee_debian})

find_file(LEVEE_CLI11_HEADER CLI/CLI.hpp REQUIRED)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
  [[${PROJECT_SOURCE_DIR}/deploy/packages/bundle-libraries]] \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\"
  [[${LEVEE_CLI11_HEADER}]])" COMPONENT bundle EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB TXZ)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/PackageKinds.cmake)
set(CPACK_LEVEE_BUILD_DIR ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_NAME levee)
set(CPACK_PACKAGE_CONTACT "Levee's developers" CACHE STRING "Who answers for the packages, as NAME <ADDRESS>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU reconstruction service for particle physics")
set(CPACK_PACKAGE_DESCRIPTION "Farm nodes send raw detector events over gRPC, and get columns of products with
structured errors beside them. Bad data costs only the event it is in.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers, systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/deploy/packages/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_SYSTEM_NAME linux CACHE STRING "In the tarball's name: what it runs on")
set(CPACK_PACKAGE_FILE_NAME levee-${PROJECT_VERSION}-${CPACK_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
if(NOT LEVEE_WITH_CUDA)
  string(APPEND CPACK_PACKAGE_FILE_NAME -cpu)
endif()

include(CPack)
