levee_test(levee-test-conformance SOURCES ecal_test.cc)
levee_test(levee-test-ecal-files SOURCES ecal_files_test.cc LINK levee_frd)
levee_test(levee-test-matrix-element-reference SOURCES matrix_element_test.cc)
levee_test(levee-test-tpc-conformance SOURCES tpc_test.cc)
