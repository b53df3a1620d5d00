add_executable(tcsim_cli
  build.cpp
  child_process.cpp
  command_line.cpp
  descriptors.cpp
  exec.cpp
  fuzz.cpp
  inspect.cpp
  launch_flags.cpp
  launches.cpp
  layouts.cpp
  live.cpp
  main.cpp
  monitored_program.cpp
  outputs.cpp
  products.cpp
  reference_flags.cpp
  result_files.cpp
  rules.cpp
  suite.cpp
  support.cpp
  debug.cpp
  instrument_files.cpp)
add_executable(tcsim::cli ALIAS tcsim_cli)
set_target_properties(tcsim_cli PROPERTIES OUTPUT_NAME tcsim EXPORT_NAME cli)
tcsim_configure(tcsim_cli)
target_link_libraries(tcsim_cli PRIVATE tcsim_gpu tcsim_debug_ui CLI11::CLI11 tcsim_cuda_settings)
# CLI11 is slow to compile, and parsing flags needs no speed.
set_source_files_properties(command_line.cpp launch_flags.cpp reference_flags.cpp PROPERTIES
  COMPILE_DEFINITIONS TCSIM_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O1)
if(CMAKE_CXX_FLAGS MATCHES "sanitize=address")
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  set_source_files_properties(exec.cpp PROPERTIES COMPILE_DEFINITIONS TCSIM_ASAN_RUNTIME="${runtime}")
endif()
