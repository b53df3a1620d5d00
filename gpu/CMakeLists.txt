tcsim_library(gpu USES sim SOURCES
  atomic_order.cpp
  channel.cpp
  device.cpp
  diff.cpp
  driver.cpp
  fuzz.cpp
  live/image.cpp
  live/mirror.cpp
  live/remote.cpp
  live/server.cpp
  live/stopped_launch.cpp
  probes/bulk.cpp
  probes/cluster.cpp
  probes/float_programs.cpp
  probes/fragments.cpp
  probes/mma.cpp
  probes/move.cpp
  probes/probe.cpp
  probes/random.cpp
  probes/rubin.cpp
  probes/scalar.cpp
  probes/scalar_forms.cpp
  probes/shared_image.cpp
  probes/tcgen05.cpp
  probes/tensor.cpp
  probes/tensor_maps.cpp
  probes/wgmma.cpp
  sampling.cpp
  support.cpp
  sweep.cpp)
# The injection library links only this file, and must not pull in the simulator with it.
set_source_files_properties(channel.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(tcsim_gpu PRIVATE ${CMAKE_DL_LIBS})
