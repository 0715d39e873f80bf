levee_kernel_library(levee_tpc_compress SOURCES compress.cc GPU kernels.cu LINK levee_device)
find_package(Threads REQUIRED)
# The client library links this one, so it needs no back end.
levee_kernel_library(levee_tpc_decompress SOURCES decompress.cc LINK Threads::Threads)
