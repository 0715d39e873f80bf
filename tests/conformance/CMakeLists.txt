levee_test(levee-test-conformance SOURCES ecal_test.cc)
levee_test(levee-test-ecal-files SOURCES ecal_files_test.cc LINK levee_frd)
