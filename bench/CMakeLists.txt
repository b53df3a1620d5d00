find_package(benchmark REQUIRED)

add_executable(tcsim_bench main.cpp yardstick.cpp)
tcsim_configure(tcsim_bench)
add_dependencies(tcsim_bench tcsim_cli)
target_link_libraries(tcsim_bench PRIVATE tcsim benchmark::benchmark hwy::hwy)
target_compile_definitions(tcsim_bench PRIVATE
  TCSIM_BINARY="$<TARGET_FILE:tcsim_cli>" TCSIM_TRACES="${PROJECT_SOURCE_DIR}/traces")
# The yardstick gets all of this CPU, while tcsim stays portable.
set_source_files_properties(yardstick.cpp PROPERTIES COMPILE_OPTIONS "-march=native;-ffp-contract=fast")

# No card has recorded the tcgen05 kernel, so it has no trace to take the PTX from.
file(GLOB wheel_bin ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/cu13/bin)
find_program(TCSIM_NVCC nvcc HINTS /usr/local/cuda/bin ${wheel_bin} REQUIRED)
set(source ${PROJECT_SOURCE_DIR}/gpu/kernels/tensor_core_gemm.cu)
add_custom_command(OUTPUT blackwell.ptx DEPENDS ${source} VERBATIM
  COMMAND ${TCSIM_NVCC} -std=c++17 -ptx -arch=sm_100a ${source} -o blackwell.ptx)
target_sources(tcsim_bench PRIVATE blackwell.ptx)
target_compile_definitions(tcsim_bench PRIVATE
  TCSIM_BLACKWELL_PTX="${CMAKE_CURRENT_BINARY_DIR}/blackwell.ptx")
target_compile_options(tcsim_bench PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
