cmake_minimum_required(VERSION 3.22)
project(tcsim VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Runs NVIDIA tensor-core kernels on a CPU, bit for bit")

option(TCSIM_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TCSIM_BUILD_PYTHON "Build the Python package" OFF)
option(TCSIM_BUILD_BENCH "Build the benchmarks, for this CPU alone" OFF)
option(TCSIM_BUILD_FUZZERS "Build the libFuzzer targets (needs clang)" OFF)
option(TCSIM_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
find_package(CLI11 QUIET)
find_package(Eigen3 3.4 QUIET NO_MODULE)
find_package(fmt QUIET)
find_package(hwy QUIET)
find_package(nlohmann_json QUIET)
find_package(TBB QUIET)
find_library(TCSIM_LZ4 lz4)
find_library(TCSIM_ZSTD zstd)
if(NOT (CLI11_FOUND AND Eigen3_FOUND AND fmt_FOUND AND hwy_FOUND AND nlohmann_json_FOUND
    AND TBB_FOUND AND TCSIM_LZ4 AND TCSIM_ZSTD))
  message(FATAL_ERROR " tcsim needs these: sudo apt-get install libcli11-dev libeigen3-dev "
    "libfmt-dev libhwy-dev liblz4-dev libtbb-dev libzstd-dev nlohmann-json3-dev")
endif()
if(SKBUILD)
  set(CMAKE_INSTALL_RPATH $ORIGIN/lib $ORIGIN/../lib $ORIGIN/../../lib)
endif()

# What every one of the project's own targets is compiled with. A fused multiply-add that the
# source does not ask for would change bits.
function(tcsim_configure target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE fmt::fmt)
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-semantic-interposition
    -Wall -Wextra -Wshadow -Wno-psabi
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<BOOL:${TCSIM_WERROR}>:-Werror>)
endfunction()

function(tcsim_library name)
  add_library(tcsim_${name} STATIC ${ARGN})
  set_target_properties(tcsim_${name} PROPERTIES EXPORT_NAME ${name})
  tcsim_configure(tcsim_${name})
  target_compile_features(tcsim_${name} PUBLIC cxx_std_20)
  target_include_directories(tcsim_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endfunction()

add_subdirectory(ref)
add_subdirectory(sim)
add_subdirectory(gpu)
add_subdirectory(apps/render)
add_subdirectory(apps/cli)
add_subdirectory(apps/cuda)
if(TCSIM_BUILD_PYTHON)
  add_subdirectory(apps/python)
endif()
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()
include(cmake/TcsimKernelTest.cmake)

if(TCSIM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TCSIM_BUILD_BENCH)
  add_subdirectory(bench)
endif()
