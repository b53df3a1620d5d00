tcsim_library(launch USES products SOURCES
  compare.cpp
  dispatch.cpp
  element_type.cpp
  executable.cpp
  function_pointers.cpp
  launch_folders.cpp
  launch_reader.cpp
  launch_writer.cpp
  pattern.cpp
  report.cpp
  run.cpp
  source_lines.cpp
  validate.cpp)
