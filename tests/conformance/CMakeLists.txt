levee_test(levee-test-conformance SOURCES ecal_test.cc)
levee_test(levee-test-frd-container SOURCES frd_container_test.cc LINK levee_frd)
