#include "sim/isa/shared_operand.h"

namespace tcsim::sim {

void begin_operand_read(const Actor& actor, const Cta& cta, const ref::SharedOperand& operand,
                        std::string_view name) {
  const u32 first = ref::chip(actor.warp->program().arch).first_shared_address();
  const auto end = static_cast<u32>(cta.shared.size());
  if (const auto outside = operand.chunk_outside(first, end)) {
    const ref::MatrixDescriptor& fields = operand.descriptor;
    fault(actor, FindingKind::out_of_bounds,
          fmt::format("{}'s descriptor leads to {:#x}, but the CTA's shared memory is {:#x}..{:#x}",
                      name, *outside, first, end - 1),
          fmt::format("it has start {:#x}, LBO {} and SBO {} bytes, and is read {}-major; each "
                      "field is in units of 16 bytes",
                      fields.start, fields.leading, fields.stride, operand.mn_major ? "MN" : "K"));
  }
  Listener* listener = actor.warp->cluster().listener();
  if (listener == nullptr) return;
  std::vector<Range> ranges;
  const u64 base = window_of(Space::shared) + cta.shared_base();
  operand.for_each_chunk([&](u32 address, int, int) { add_range(ranges, {base + address, 16}); });
  listener->on_access({actor, AccessKind::read, Ordering::weak, Proxy::async, ranges});
}

}  // namespace tcsim::sim
