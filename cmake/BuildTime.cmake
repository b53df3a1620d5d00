# Keeps the build short. Included after the targets are defined.

# These spend little of a run's time, and compile in half the time at -O1.
set(cold_targets tcsim_base tcsim_chart tcsim_session tcsim_launch tcsim_inspect tcsim_gpu tcsim_render tcsim_cli)
foreach(target ${cold_targets})
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
endforeach()

get_property(product_targets GLOBAL PROPERTY TCSIM_LIBRARIES)
list(APPEND product_targets tcsim_cli tcsim_cuda)
foreach(target ${product_targets})
  # The asan and tsan presets run only short tests, so compiling is most of their cost.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Quick>:-O0>)
endforeach()

# The standard library and fmt take over a second to parse in each translation unit.
if(TCSIM_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
  add_library(tcsim_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
  tcsim_compile_options(tcsim_precompiled)
  target_precompile_headers(tcsim_precompiled PRIVATE <algorithm> <array> <atomic> <chrono> <cmath>
    <deque> <filesystem> <fstream> <functional> <map> <memory> <mutex> <optional> <set> <span>
    <string> <unordered_map> <variant> <vector> <fmt/format.h>)
  foreach(target ${product_targets})
    # ccache needs this flag to see which precompiled header was used.
    target_compile_options(${target} PRIVATE -fpch-preprocess)
    # A precompiled header holds for one set of flags, and an executable's differ (-fPIE).
    if(NOT target STREQUAL tcsim_cli)
      target_precompile_headers(${target} REUSE_FROM tcsim_precompiled)
    endif()
  endforeach()
endif()
