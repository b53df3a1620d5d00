// What the tcgen05 instructions share.
#pragma once

#include "sim/isa/lanewise.h"

namespace tcsim::sim {

/// An operand [address] in TMEM.
struct TmemOperand {
  TmemOperand() = default;
  TmemOperand(Decoder& d, std::size_t index) : address_(d.address(index, Space::generic)) {}

  ref::Cell in(const Warp& warp, int lane) const {
    return ref::tmem_cell(static_cast<u32>(warp[address_.base][lane] + address_.offset));
  }

 private:
  Address address_;
};

/// Takes .cta_group::N, and returns N. The instruction faults if the kernel's first has another N,
/// or if the cluster has no pairs.
int take_cta_group(Decoder& d);

/// The CTAs that an instruction of the warp works on, the even one first.
std::vector<Cta*> ctas_of(Warp& warp, int cta_group);

/// Reads a matrix descriptor. One whose fixed field is 0 gets a warning, and the field is set to 1.
u64 read_matrix_descriptor(Warp& warp, Slot slot, int lane);

/// Faults unless the first TMEM column of the operand `what` is a multiple of `alignment`.
void check_tmem_column(const Actor& actor, std::string_view what, int column, int alignment);

/// Warns if `value` has any of the `unused` bits.
void check_unused_bits(const Actor& actor, std::string_view what, u64 value, u64 unused);

/// An mma, cp, shift or commit. Those of a CTA or pair take effect in the order of their issue.
class PipelinedOperation : public AsyncOperation {
 protected:
  PipelinedOperation(Warp& warp, int lane, int cta_group);
  const std::vector<Cta*>& ctas() const { return ctas_; }

 private:
  void read_sources() final {}

  std::vector<Cta*> ctas_;
};

/// Moves 32 bytes of every lane but each quarter's first to the lane before it.
void shift_lanes(u32* cells, int column);

}  // namespace tcsim::sim
