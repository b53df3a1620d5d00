tcsim_library(flow USES isa SOURCES
  dependence.cpp
  transfer.cpp
  write_log.cpp)
