levee_test(levee-client-files-test SOURCES readers_test.cc tables_test.cc LINK levee_client_files PkgConfig::LIBZIP)
