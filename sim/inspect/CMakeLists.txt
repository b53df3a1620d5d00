tcsim_library(inspect USES launch SOURCES
  bank_counter.cpp
  element.cpp
  expression.cpp
  history.cpp
  observed_launch.cpp
  product_view.cpp
  source_map.cpp
  step.cpp
  array_view.cpp
  why.cpp
  coverage.cpp
  dump.cpp
  instruments.cpp
  operands.cpp
  trace.cpp)
