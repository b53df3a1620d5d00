#include "sim/isa/multicast.h"

#include "sim/machine/cluster.h"

namespace tcsim::sim {

MulticastMask::MulticastMask(Decoder& d, std::size_t index) {
  if (d.take(kWide)) {
    d.require(ref::kRubin);
    bits_ = 32;
  } else if (d.take_any("multicast::cluster multicast::cluster::16b").empty()) {
    return;
  }
  slot_ = d.source(index, {Type::Kind::untyped, bits_});
}

u32 MulticastMask::ranks(const Warp& warp, int lane, u32 alone) const {
  if (slot_ == kNoSlot) return 1U << alone;
  const u32 ranks = warp[slot_][lane] & low_bits(bits_);
  if (const std::size_t ctas = warp.cluster().ctas().size(); ranks >> ctas != 0) {
    warp.fault(
        "protocol/multicast-mask", lane_bit(lane),
        fmt::format("the multicast mask is {:#x}, but the cluster has {} CTAs", ranks, ctas));
  }
  return ranks;
}

}  // namespace tcsim::sim
