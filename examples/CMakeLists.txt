# A project of its own, which uses an installed tcsim.
cmake_minimum_required(VERSION 3.22)
project(tcsim_examples LANGUAGES CXX)
find_package(tcsim REQUIRED)

add_executable(library_tour library_tour.cpp)
target_link_libraries(library_tour PRIVATE tcsim::tcsim)

enable_testing()
add_test(NAME library_tour COMMAND library_tour ${PROJECT_SOURCE_DIR}/../traces/kernels/pipelined)
tcsim_add_kernel_test(quadpairs LAUNCH ../traces/kernels/quadpairs_2x2
  SOURCE ../gpu/kernels/quadpair_gemm.cu ARCH sm_75)
