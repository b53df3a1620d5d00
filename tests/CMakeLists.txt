# The tests of the library. Those of the command line are in Python, beside them.
find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(tcsim_tests
  apps/cuda/images_test.cpp
  base/base_test.cpp
  sim/capture/round_trip_test.cpp
  sim/flow/dependence_test.cpp
  sim/flow/tracker_test.cpp
  sim/ir/passes_test.cpp
  sim/isa/float_forms_test.cpp
  gpu/kernels_test.cpp
  gpu/mutation_test.cpp
  ref/fragment_test.cpp
  ref/instruction_test.cpp
  ref/real_test.cpp
  ref/tile_test.cpp
  sim/check/order_test.cpp
  sim/check/release_sequences_test.cpp
  sim/check/shadow_test.cpp
  sim/launch/run_test.cpp
  sim/machine/memory_test.cpp
  sim/machine/synchronization_test.cpp
  sim/rules/rules_test.cpp
  sim/session/session_test.cpp)
tcsim_configure(tcsim_tests)
target_link_libraries(tcsim_tests PRIVATE tcsim tcsim_cuda_images tcsim_gpu GTest::gmock GTest::gtest_main)
target_compile_definitions(tcsim_tests PRIVATE TCSIM_TRACES="${PROJECT_SOURCE_DIR}/traces")
target_compile_options(tcsim_tests PRIVATE -O1)
set_source_files_properties(ref/real_test.cpp PROPERTIES COMPILE_OPTIONS -frounding-math)
gtest_discover_tests(tcsim_tests PROPERTIES LABELS cpu DISCOVERY_MODE PRE_TEST)

# A program of its own, so that ThreadSanitizer's build needs only the layers up to sim/launch.
add_executable(tcsim_thread_tests sim/machine/threads_test.cpp)
tcsim_configure(tcsim_thread_tests)
target_link_libraries(tcsim_thread_tests PRIVATE tcsim_launch GTest::gtest_main)
target_compile_definitions(tcsim_thread_tests PRIVATE TCSIM_TRACES="${PROJECT_SOURCE_DIR}/traces")
target_compile_options(tcsim_thread_tests PRIVATE $<$<CONFIG:Release>:-O1>)
gtest_discover_tests(tcsim_thread_tests PROPERTIES LABELS cpu DISCOVERY_MODE PRE_TEST)

add_library(fake_cuda MODULE gpu/fake_cuda.cpp)
tcsim_configure(fake_cuda)
target_link_libraries(fake_cuda PRIVATE tcsim_gpu)
target_compile_options(fake_cuda PRIVATE -O1)
# Its functions leave out the parameters that they ignore.
target_compile_options(fake_cuda PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
set_target_properties(fake_cuda PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake_cuda)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/fake_cuda)
file(CREATE_LINK libcuda.so.1 ${PROJECT_BINARY_DIR}/fake_cuda/libcupti.so.13 SYMBOLIC)

# Built from outside the checkout by a test; this gives clang-tidy its flags.
add_executable(library_tour EXCLUDE_FROM_ALL ../examples/library_tour.cpp)
target_link_libraries(library_tour PRIVATE tcsim)

if(TCSIM_BUILD_FUZZERS)
  foreach(kind cubin fatbin npy ptx)
    add_executable(fuzz_${kind} fuzz/${kind}.cpp)
    tcsim_configure(fuzz_${kind})
    target_link_options(fuzz_${kind} PRIVATE -fsanitize=fuzzer)
  endforeach()
  target_link_libraries(fuzz_cubin PRIVATE tcsim_cuda_images)
  target_link_libraries(fuzz_fatbin PRIVATE tcsim_cuda_images)
  target_link_libraries(fuzz_npy PRIVATE tcsim_base)
  target_link_libraries(fuzz_ptx PRIVATE tcsim_sim)
endif()
