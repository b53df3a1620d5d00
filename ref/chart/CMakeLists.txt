tcsim_library(chart USES mma SOURCES
  chart.cpp
  copy_audit.cpp
  descriptor_fit.cpp
  difference.cpp
  instruction_chart.cpp
  spellings.cpp
  tiling.cpp
  tiling_audit.cpp
  triton_layout.cpp
  written_layout.cpp)
