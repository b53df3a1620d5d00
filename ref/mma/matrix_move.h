// The instructions that move fragments: ldmatrix, stmatrix, movmatrix, wmma.load and wmma.store.
#pragma once

#include <string>
#include <vector>

#include "ref/mma/fragments.h"

namespace tcsim::ref {

struct MatrixMove {
  enum class Kind { ldmatrix, stmatrix, movmatrix, wmma_load, wmma_store };

  Kind kind = Kind::ldmatrix;
  /// The spelling is `head`, then an optional state space, then `tail`.
  std::string head;
  std::string tail;
  Availability targets;
  /// Maps each register value to its place in memory, where a cell's row is a line of consecutive
  /// elements. ldmatrix and stmatrix take the address of line i from lane i; for wmma, lines are a
  /// stride apart; for movmatrix, lines are the rows of the source.
  Fragment fragment;
  int memory_bits = 0;  ///< An element's size in memory.

  /// Whether this is ldmatrix's .s8.s4, which reads lines of 8 bytes and extends each sign.
  bool extends_sign() const { return tail == ".s8.s4"; }
  bool is_wmma() const { return kind == Kind::wmma_load || kind == Kind::wmma_store; }
  bool is_store() const { return kind == Kind::stmatrix || kind == Kind::wmma_store; }
  /// How many lines there are, and how many elements in each.
  Cell extent() const { return fragment.extent(); }
  /// `space` is empty, or a state space with its dot, such as ".shared".
  std::string spelling(std::string_view space = "") const {
    return head + std::string(space) + tail;
  }
};

/// Every form that any target has, with the fragments that `arch` uses.
const std::vector<MatrixMove>& matrix_moves(Arch arch);

/// Finds the form that `text` spells, with its modifiers in any order. Throws InputError if
/// `target` has no such form.
const MatrixMove& find_matrix_move(std::string_view text, Target target, Arch arch);

Evidence evidence_of(const MatrixMove& move, Arch arch);

}  // namespace tcsim::ref
