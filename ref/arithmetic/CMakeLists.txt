tcsim_library(arithmetic USES catalogue SOURCES
  accumulate.cpp
  arithmetic.cpp
  vector/fma_product.cpp
  vector/shuffle.cpp
  vector/tile.cpp)
target_link_libraries(tcsim_arithmetic PRIVATE hwy::hwy)
# The kernels keep vectors in arrays, which SVE's cannot be; SSSE3 has no vector rounding.
set_source_files_properties(vector/shuffle.cpp vector/tile.cpp PROPERTIES COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_AVX3_DL)")
# GCC 12 warns of the vectors that its own AVX-512 header leaves undefined.
set_source_files_properties(vector/tile.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
