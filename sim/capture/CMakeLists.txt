tcsim_library(capture USES launch SOURCES
  capture.cpp
  element_types.cpp
  names.cpp
  pointer_listener.cpp
  pointer_tracker.cpp
  relocation.cpp
  sample.cpp
  shapes.cpp
  tag.cpp)
