# Everything that builds Levee's programs without root, on any Linux with glibc 2.28 or later. See docs/start/installing.md.
name: levee
channels:
  - conda-forge
dependencies:
  - c-compiler
  - cxx-compiler
  - sysroot_linux-64=2.28
  - cmake>=3.25
  - ninja
  - ccache
  - patchelf
  - pkg-config
  - libgrpc=1.83
  - libprotobuf
  - prometheus-cpp
  - libevent
  - cli11
  - spdlog>=1.15
  - fmt
  - cpp-expected
  - nlohmann_json
  - zlib
  - libzip
  - lz4-c
  - isa-l
  - openssl
  - pip # cmake/fetch-nanoarrow gets the sources of Arrow's C library with it.
