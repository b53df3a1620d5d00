tcsim_library(layout USES base SOURCES
  banks.cpp
  cute_layout.cpp
  fitted_layout.cpp
  fragment.cpp)
