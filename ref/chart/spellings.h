// Every instruction that has a layout, by name: look-up, search, and suggestions for a
// misspelling.
#pragma once

#include <variant>

#include "ref/mma/matrix_move.h"
#include "ref/mma/tmem.h"

namespace tcsim::ref {

/// tcgen05.ld or tcgen05.st.
struct TmemTransfer {
  bool stores;
  std::string_view shape;
  int repeats;
  bool packed;

  /// The two halves of the shape 16x32bx2 are taken to be adjacent.
  Fragment fragment() const {
    return tmem_fragment(shape, repeats, packed, packed ? 2 * repeats : repeats);
  }
};

struct TmemCopy {
  int cta_group;
  const TmemCopyShape* shape;
};

using Form = std::variant<Variant, const MatrixMove*, TmemTransfer, TmemCopy>;

std::string spelling(const Form& form);
/// Finds an instruction by its PTX spelling or the name of its CuTe atom. If the chip has no such
/// instruction, throws an InputError that suggests the closest spelling.
Form find_form(std::string_view text, Arch arch);
/// The chip's spellings that contain every space-separated word of `text`.
std::vector<std::string> search_spellings(std::string_view text, Arch arch);

}  // namespace tcsim::ref
