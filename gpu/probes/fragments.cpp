#include "gpu/probes/fragments.h"

namespace tcsim::gpu {

FragmentBuffer::FragmentBuffer(std::string buffer, const ref::Fragment& fragment, Format format)
    : part_{std::move(buffer),
            {'u', fragment.element_bits == 64 ? 8U : 4U},
            {static_cast<std::size_t>(fragment.threads()),
             static_cast<std::size_t>(fragment.registers())}},
      format_(format),
      bits_(fragment.element_bits),
      values_(fragment.values()) {
  for (int thread = 0; thread < fragment.threads(); ++thread) {
    for (int value = 0; value < values_; ++value) {
      cells_.push_back(fragment.cell(thread, value));
    }
  }
}

void FragmentBuffer::add_terms(std::vector<Term>& terms) const {
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    const std::size_t bit = i % values_ * bits_;
    const std::size_t width = 8 * part_.dtype.size;
    terms.push_back(
        {part_.buffer, i * bits_, bits_, format_,
         fmt::format("{}[{},{}] (thread {}, register {}, bit {})", part_.buffer, cells_[i].row,
                     cells_[i].col, i / values_, bit / width, bit % width)});
  }
}

void FragmentBuffer::fill(const Style& style, Random& random, std::span<std::byte> bytes) const {
  if (style.raw || format_ == Format::b1) return random.fill(bytes);
  for (std::size_t i = 0; i < cells_.size(); ++i)
    write_bits(bytes, i * bits_, bits_, draw(format_, style, random));
}

void FragmentBuffer::fill_factor(Operand operand, const Regime& regime, Random& random,
                                 std::span<std::byte> bytes) const {
  const Style& style = operand == Operand::a ? regime.a : regime.b;
  if (!regime.cancels || !ref::info(format_).is_float()) return fill(style, random, bytes);
  const u64 seed = random.bits();
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    const auto [row, col] = cells_[i];
    write_bits(bytes, i * bits_, bits_,
               operand == Operand::a ? draw_cancelling(format_, operand, style, seed, row, col)
                                     : draw_cancelling(format_, operand, style, seed, col, row));
  }
}

u64 draw_cancelling(Format format, Operand operand, const Style& style, u64 seed, int line, int k) {
  Random pair(seed, static_cast<u64>(line) << 16 | k / 2);
  const u64 bits = draw(format, style, pair);
  if (operand == Operand::b || k % 2 == 0) return bits;
  return bits ^ ref::info(format).sign_bit() ^
         (pair.percent(15) ? u64{1} << ref::info(format).padding : 0);
}

void fill_metadata(const ref::Variant& variant, int selector, Random& random,
                   std::span<std::byte> bytes) {
  const ref::SparsePattern pattern(variant);
  std::vector<unsigned> valid;
  for (unsigned bits = 0; bits < 16; ++bits) {
    if (pattern.is_valid(bits, variant.sparsity)) valid.push_back(bits);
  }
  random.fill(bytes);
  for (std::size_t bit = 0; bit < 8 * bytes.size(); bit += 4) {
    if (ref::is_selected(variant, selector, static_cast<int>(bit / 32)))
      write_bits(bytes, bit, 4, random.pick(valid));
  }
}

}  // namespace tcsim::gpu
