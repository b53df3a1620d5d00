// The ISA's rules for tensor copies. The driver validates a map as it encodes it, but each copy
// must be checked again: a kernel can patch a map with tensormap.replace, and some rules depend on
// the direction of the copy.
#pragma once

#include "ref/tma/tensor_map.h"

namespace tcsim::ref {

/// The mode and operands of one tensor copy instruction.
struct TensorAccess {
  enum class Mode { tile, four_rows, im2col, im2col_w, im2col_w_128 };

  Mode mode = Mode::tile;
  int rank = 1;
  bool stores = false;
  std::array<s32, 5> coordinates{};
  std::array<u16, 3> offsets{};  ///< For im2col. For the wide modes, wHalo and wOffset.
  bool to_cluster = false;       ///< Whether a load's destination is .shared::cluster.

  bool is_im2col() const { return mode >= Mode::im2col; }
  bool is_wide() const { return mode >= Mode::im2col_w; }
};

struct Misaligned : InputError {
  using InputError::InputError;
};

/// Throws an InputError that names the broken rule if the ISA forbids this copy.
void check_copy(const TensorDescriptor& map, const TensorAccess& access, Arch arch);

}  // namespace tcsim::ref
