// The tensor core's collector buffers, which can keep an operand from one tcgen05.mma to the next:
// one buffer for A, on Rubin one for B, and with .ws four for B. The chip may always read the
// operand from memory again, and tcsim does so. The buffers therefore matter only to the checks.
#pragma once

#include "sim/isa/decoder.h"
#include "sim/machine/tensor_memory.h"

namespace tcsim::sim {

/// An instruction's .collector modifier for one operand.
class CollectorUsage {
 public:
  CollectorUsage() = default;
  /// `buffers` are the names that the modifier may have. With no modifier, the first is discarded.
  CollectorUsage(Decoder& d, std::string_view buffers);

  /// Whether the buffer is valid afterwards.
  bool keeps() const { return keeps_; }
  /// `operand` is the descriptor or the TMEM address of the matrix that the buffer is for.
  void apply(const Actor& actor, TensorMemory& tmem, u64 operand) const;

 private:
  std::size_t buffer_ = 0;
  bool reads_ = false;
  bool keeps_ = false;
};

}  // namespace tcsim::sim
