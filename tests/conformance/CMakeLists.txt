levee_test(levee-test-conformance SOURCES ecal_test.cc)
