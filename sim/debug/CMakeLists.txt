tcsim_library(debug USES inspect SOURCES
  breakpoints.cpp
  debugged_launch.cpp
  debugger.cpp
  finding_times.cpp
  machine_state.cpp
  playback.cpp
  stepping.cpp
  values.cpp
  dwarf.cpp
  variables.cpp)
