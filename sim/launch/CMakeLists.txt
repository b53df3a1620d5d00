tcsim_library(launch USES session SOURCES
  compare.cpp
  compare_arrays.cpp
  element_type.cpp
  function_pointers.cpp
  launch_folders.cpp
  launch_reader.cpp
  launch_writer.cpp
  loaded_launch.cpp
  pattern.cpp
  report.cpp
  run.cpp
  source_lines.cpp
  validate.cpp)
