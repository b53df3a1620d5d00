tcsim_library(number USES base SOURCES
  elements.cpp
  format.cpp
  real.cpp)
