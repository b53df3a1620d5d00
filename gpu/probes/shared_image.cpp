#include "gpu/probes/shared_image.h"

#include "gpu/probes/fragments.h"

namespace tcsim::gpu {

void place_operand(ref::SharedOperand& operand, u32 first, u32 end, Random& random,
                   bool always_aligned) {
  const bool odd = !always_aligned && random.percent(50);
  do {
    const u32 span = random.pick({16, 32, 64, 128});
    const u32 unit = odd ? random.pick({16, 128}) : 8 * span;
    const auto offset = [&] { return unit * random.between(odd ? 0 : 1, 1 << random.below(6)); };
    operand.descriptor = {first + offset() - (odd ? 0 : unit),
                          offset(),
                          offset(),
                          static_cast<u32>(odd ? random.below(8) : 0),
                          {span}};
  } while (operand.chunk_outside(first, end));
}

void fill_operand(const ref::SharedOperand& operand, Format format, Operand which,
                  const Regime& regime, Random& random, std::span<std::byte> image) {
  const Style& style = which == Operand::a ? regime.a : regime.b;
  if (style.raw || format == Format::b1 || operand.straddles()) return;
  const bool cancels = regime.cancels && ref::info(format).is_float();
  const u64 seed = random.bits();
  operand.for_each_chunk([&](u32 address, int line, int k) {
    for (int i = 0; i < operand.per_chunk; ++i) {
      const u64 bits = !cancels ? draw(format, style, random)
                       : operand.mn_major
                           ? draw_cancelling(format, which, style, seed, line + i, k)
                           : draw_cancelling(format, which, style, seed, line, k + i);
      write_bits(image, 8 * address + i * operand.bits, operand.bits, bits);
    }
  });
}

}  // namespace tcsim::gpu
