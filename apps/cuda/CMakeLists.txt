# libtcsim_cuda.so has all the code. libcuda, libcudart and libcublas are shells that load it.
include(entry_points.cmake)
tcsim_write_entry_points(missing.cpp)
file(CONFIGURE OUTPUT exports.map
  CONTENT "{ global: cu*; _cu*; __cuda*; tcsim_*; nvrtc*; *nvJitLink*; nvml*; __gmon_start__; local: *; };\n")

# Reading device code out of a program, with none of the stand-in's state.
add_library(tcsim_cuda_images STATIC elf_file.cpp fatbin.cpp line_table.cpp ptx_link.cpp resources.cpp)
tcsim_configure(tcsim_cuda_images)
target_link_libraries(tcsim_cuda_images PUBLIC tcsim_ptx PRIVATE ${TCSIM_ZSTD} ${TCSIM_LZ4})

set(here ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tcsim)
add_library(tcsim_cuda SHARED
  accesses.cpp
  api/allocation.cpp
  api/compilers.cpp
  api/copies.cpp
  api/device.cpp
  api/errors.cpp
  api/graph_nodes.cpp
  api/graphs.cpp
  api/kernels.cpp
  api/lookup.cpp
  api/modules.cpp
  api/nvml.cpp
  api/pools.cpp
  api/random.cpp
  api/streams.cpp
  api/python.cpp
  api/tensor_maps.cpp
  blas/descriptors.cpp
  blas/gemm.cpp
  blas/handle.cpp
  blas/lt.cpp
  blas/matmul.cpp
  blas/matrix.cpp
  blas/product.cpp
  blas/scales.cpp
  blas/support.cpp
  blas/vectors.cpp
  caching_allocator.cpp
  capture.cpp
  context.cpp
  device.cpp
  graph.cpp
  host_threads.cpp
  edge_guard.cpp
  host_watch.cpp
  signal_chain.cpp
  launch.cpp
  log.cpp
  memory.cpp
  module.cpp
  queue.cpp
  static_runtime.cpp
  stream_capture.cpp
  streams.cpp
  virtual_memory.cpp
  work.cpp
  x86_access.cpp
  inspection.cpp
  ${here}/missing.cpp)
set(hot_sources blas/matmul.cpp blas/matrix.cpp blas/product.cpp)
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
set_source_files_properties(api/python.cpp blas/support.cpp ${here}/missing.cpp ${hot_sources}
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
tcsim_configure(tcsim_cuda)
target_compile_options(tcsim_cuda PRIVATE -O1)
target_link_libraries(tcsim_cuda PRIVATE tcsim_cuda_images tcsim_render Eigen3::Eigen ${CMAKE_DL_LIBS})
target_link_options(tcsim_cuda PRIVATE LINKER:--version-script=${here}/exports.map)

# The command shares settings.h with the stand-ins.
add_library(tcsim_cuda_settings INTERFACE)
target_include_directories(tcsim_cuda_settings INTERFACE ${here}/include)

function(tcsim_shell name version source)
  set(target tcsim_${name}${version})
  add_library(${target} SHARED shell/${source})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SUFFIX .so.${version} INSTALL_RPATH $ORIGIN)
  string(REPLACE - _ node ${name})  # GNU ld takes no hyphen in a version's name.
  file(CONFIGURE OUTPUT ${target}.map CONTENT "lib${node}.so.${version} { global: cuda*; local: *; };\n")
  target_compile_definitions(${target} PRIVATE TCSIM_CUDA_MAJOR=${version})
  target_link_options(${target} PRIVATE LINKER:--no-as-needed LINKER:--version-script=${here}/${target}.map)
  target_link_libraries(${target} PRIVATE tcsim_cuda)
  add_dependencies(tcsim_cli ${target})
  install(TARGETS ${target} DESTINATION lib/tcsim)
endfunction()

tcsim_shell(cuda 1 empty.cpp)
# Some programs open the driver by the name that has no version.
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(CREATE_LINK libcuda.so.1 ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libcuda.so SYMBOLIC)
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libcuda.so DESTINATION lib/tcsim)
tcsim_shell(nvidia-ml 1 empty.cpp)
foreach(version 12 13)
  tcsim_shell(cudart ${version} cudart.cpp)
  tcsim_shell(cublas ${version} empty.cpp)
  tcsim_shell(cublasLt ${version} empty.cpp)
endforeach()

add_executable(tcsim_nvidia_smi shell/nvidia_smi.cpp)
set_target_properties(tcsim_nvidia_smi PROPERTIES OUTPUT_NAME nvidia-smi INSTALL_RPATH $ORIGIN/..
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/bin)
target_link_libraries(tcsim_nvidia_smi PRIVATE tcsim_cuda fmt::fmt-header-only)
add_dependencies(tcsim_cli tcsim_nvidia_smi)
install(TARGETS tcsim_nvidia_smi DESTINATION lib/tcsim/bin)

if(CMAKE_CXX_FLAGS MATCHES "sanitize=address")
  set_source_files_properties(static_runtime.cpp PROPERTIES COMPILE_DEFINITIONS TCSIM_ASAN)
endif()

# Its wrappers may run before a sanitizer's runtime has started.
add_library(tcsim_libc MODULE shell/libc.cpp)
target_include_directories(tcsim_libc PRIVATE ${here}/include)
target_compile_options(tcsim_libc PRIVATE -fno-sanitize=all)
target_link_options(tcsim_libc PRIVATE -fno-sanitize=all)
add_dependencies(tcsim_cli tcsim_libc)

# The hook is loaded into other people's tools, which may have another C++ library and no sanitizer
# runtime, so it depends on neither.
add_library(tcsim_build_hook MODULE build_hook.cpp)
target_include_directories(tcsim_build_hook PRIVATE ${here}/include)
file(CONFIGURE OUTPUT build_hook.map CONTENT "{ local: *; };\n")
target_compile_options(tcsim_build_hook PRIVATE -fno-sanitize=all)
target_link_options(tcsim_build_hook PRIVATE
  -fno-sanitize=all -static-libstdc++ LINKER:--gc-sections LINKER:--version-script=${here}/build_hook.map)
add_dependencies(tcsim_cli tcsim_build_hook)

install(TARGETS tcsim_build_hook tcsim_libc DESTINATION lib/tcsim)
install(TARGETS tcsim_cuda DESTINATION lib/tcsim)
