tcsim_library(ref
  accumulate.cpp arithmetic.cpp array.cpp bit_matrix.cpp catalogue.cpp chip.cpp format.cpp
  fragment.cpp gemm.cpp instruction.cpp matrix_move.cpp parallel.cpp real.cpp variant.cpp
  vector/tile.cpp warp_mma.cpp)
target_link_libraries(tcsim_ref PRIVATE hwy::hwy TBB::tbb)
# The kernels keep vectors in arrays, which SVE's cannot be; SSSE3 has no vector rounding.
set_source_files_properties(vector/tile.cpp PROPERTIES COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_AVX3_DL)")
