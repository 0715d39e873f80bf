# A project of its own, built against an installed Levee: cmake -S client/example -B DIR -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(LeveeExamples CXX)

find_package(Levee REQUIRED COMPONENTS client)
add_executable(farm-node farm_node.cc)
target_link_libraries(farm-node PRIVATE Levee::client Levee::frd)

find_package(Levee REQUIRED COMPONENTS kernels)
add_executable(kernels-alone kernels_alone.cc)
target_link_libraries(kernels-alone PRIVATE Levee::kernels)
