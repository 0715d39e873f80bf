levee_test(levee-test-kernels
  SOURCES device_test.cc ecal_reco_test.cc reduce_test.cc
  GPU device_kernels.cu
  LINK levee_backends)
