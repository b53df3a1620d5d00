tcsim_library(inspect USES launch SOURCES
  bank_counter.cpp
  dump.cpp
  history.cpp
  product_view.cpp
  step.cpp
  why.cpp)
