tcsim_library(ir USES ptx SOURCES
  fusion.cpp
  intent.cpp
  linker.cpp
  loops.cpp
  passes.cpp
  register_allocation.cpp
  unset_registers.cpp)
