tcsim_library(session USES check products SOURCES
  checked_run.cpp
  module.cpp
  replay.cpp
  session.cpp)
