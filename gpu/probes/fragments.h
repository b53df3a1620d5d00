// Operands in registers, for the probes of matrix instructions.
#pragma once

#include "gpu/probes/probe.h"
#include "ref/mma/fragments.h"

namespace tcsim::gpu {

/// An operand's fragment as a probe buffer of shape [threads, registers].
class FragmentBuffer {
 public:
  /// `format` is the format in which the chip reads the registers.
  FragmentBuffer(std::string buffer, const ref::Fragment& fragment, Format format);

  Probe::Part part() const { return part_; }
  void add_terms(std::vector<Term>& terms) const;
  /// Fills the registers with independent draws, even where two of them hold the same element.
  void fill(const Style& style, Random& random, std::span<std::byte> bytes) const;
  /// Fills A or B by draw_cancelling() if the regime cancels, and otherwise by fill().
  void fill_factor(Operand operand, const Regime& regime, Random& random,
                   std::span<std::byte> bytes) const;

 private:
  Probe::Part part_;
  Format format_;
  int bits_;
  int values_;
  std::vector<ref::Cell> cells_;
};

/// Draws the element at (line, k) of A or B, such that most products cancel their neighbour along
/// K.
u64 draw_cancelling(Format format, Operand operand, const Style& style, u64 seed, int line, int k);

/// Writes valid sparsity metadata in the lanes that the selector picks, and noise in the others.
void fill_metadata(const ref::Variant& variant, int selector, Random& random,
                   std::span<std::byte> bytes);

}  // namespace tcsim::gpu
