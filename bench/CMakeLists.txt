find_package(benchmark REQUIRED)
find_package(OpenCL REQUIRED)

add_executable(tcsim_bench main.cpp pocl.cpp scalar_forms.cpp yardstick.cpp)
tcsim_configure(tcsim_bench)
add_dependencies(tcsim_bench tcsim_cli)
target_link_libraries(tcsim_bench PRIVATE tcsim_gpu tcsim benchmark::benchmark OpenCL::OpenCL)
target_compile_definitions(tcsim_bench PRIVATE
  TCSIM_BINARY="$<TARGET_FILE:tcsim_cli>"
  TCSIM_SOURCE="${PROJECT_SOURCE_DIR}"
  TCSIM_WORKLOADS="${PROJECT_BINARY_DIR}/workloads"
  TCSIM_CUTLASS_48="${PROJECT_BINARY_DIR}/corpus/bin/48_hopper_warp_specialized_gemm")
# Eigen is compiled for the host's CPU, although tcsim itself stays portable.
set_source_files_properties(yardstick.cpp PROPERTIES COMPILE_OPTIONS "-march=native;-ffp-contract=fast")

target_compile_options(tcsim_bench PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
