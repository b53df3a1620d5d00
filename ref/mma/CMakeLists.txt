tcsim_library(mma USES arithmetic layout SOURCES
  bit_matrix.cpp
  compression.cpp
  explain_dot.cpp
  fragments.cpp
  gemm.cpp
  instruction.cpp
  instruction_descriptor.cpp
  library_product.cpp
  matmul.cpp
  matrix_move.cpp
  mma_sync.cpp
  shared_operand.cpp
  tcgen05_mma.cpp
  tmem.cpp
  wgmma.cpp)
