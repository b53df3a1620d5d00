#include "ref/mma/explain_dot.h"

#include <cmath>

#include "base/array.h"
#include "ref/arithmetic/arithmetic.h"
#include "ref/catalogue/catalogue.h"
#include "ref/mma/bit_matrix.h"

namespace tcsim::ref {
namespace {

constexpr int kCarryBits = 8;
constexpr int kLostBits = 12;

double value_of(const Real& x) {
  const double magnitude = x.is_nan() ? NAN
                           : x.is_infinite()
                               ? INFINITY
                               : std::ldexp(static_cast<double>(x.significand), x.scale);
  return x.negative ? -magnitude : magnitude;
}

/// One line of the diagram: `x` in binary, with the point at 2^E and a bar where terms are cut.
std::string line_of(std::string_view label, const Real& x, int largest, int width) {
  std::string bits;
  const bool finite = x.kind == Real::Kind::finite && !x.is_zero();
  for (int at = largest + kCarryBits; at >= largest - width - kLostBits; --at) {
    const int index = at - x.scale;
    const bool significant = finite && index >= 0 && at <= leading_exponent(x);
    bits +=
        significant ? static_cast<char>('0' + static_cast<int>(x.significand >> index & 1)) : ' ';
    if (at == largest || at == largest - width) bits += at == largest ? '.' : '|';
  }
  const bool more = finite && x.scale < largest - width - kLostBits;
  return fmt::format("  {:<7}{} {}{} {:.10g}\n", label, x.negative ? '-' : '+', bits,
                     more ? '~' : ' ', value_of(x));
}

std::string bits_and_value(Format format, u64 bits) {
  return fmt::format("{:#0{}x}  {:.10g}", bits, 2 + info(format).bits / 4, decode(format, bits));
}

std::string show_block(const Arithmetic& arithmetic, const FusedBlock& block, std::size_t first_k) {
  std::string text = fmt::format(
      "E = {}: the point is at 2^E, and bits after the bar, {} places on, are dropped\n",
      block.largest, arithmetic.block.width);
  const auto line = [&](std::string_view label, const Real& x) {
    text += line_of(label, x, block.largest, arithmetic.block.width);
  };
  for (const auto& [k, value] : block.terms) {
    if (k < 0 || !value.is_zero())
      line(k < 0 ? "c"
                 : fmt::format("k={}{}", first_k + k,
                               arithmetic.method == Method::fused_groups ? ".." : ""),
           value);
  }
  line("sum", block.sum);
  line("result", unpack(arithmetic.accumulator(), block.result));
  return text + fmt::format("  {} bits after the leading one are kept, {}: {}\n\n",
                            arithmetic.block.result_bits,
                            arithmetic.block.rounding == Rounding::toward_zero ? "toward zero"
                                                                               : "to nearest even",
                            bits_and_value(arithmetic.accumulator(), block.result));
}

/// The raw bits of one dot product's operands, padded to a whole number of instructions.
struct Row {
  std::vector<u64> a, b, scale_a, scale_b;
  u64 c = 0;

  Row(const Variant& v, const MatrixOperands& in, std::size_t row) {
    const std::size_t steps = ceil_div<std::size_t>(in.a.shape()[1], v.shape.k);
    const auto one_row = [&](const Array& array, Format format, std::size_t length,
                             u64 padding = 0) {
      const std::size_t cols = array.size() / array.shape()[0];
      Array line(array.dtype(), {1, cols});
      std::ranges::copy(array.bytes().subspan(row * line.bytes().size(), line.bytes().size()),
                        line.bytes().begin());
      BitMatrix<u64> bits = to_bits<u64>(line, 1, format, "", {});
      bits.words.resize(bits.cols = length, padding);
      return bits;
    };
    BitMatrix<u64> whole = one_row(in.a, v.a, steps * v.shape.k);
    b = one_row(in.b, v.b, steps * v.shape.k).words;
    if (v.is_sparse()) {
      const std::vector<u64> all = std::exchange(b, {});
      for (const u32 k : compress(whole, v).words) b.push_back(all[k]);
    }
    a = whole.words;
    if (in.c) c = one_row(*in.c, v.c, 1).words[0];
    if (!in.scale_a || !in.scale_b) return;
    const u64 one = info(v.scaling.format).one();
    scale_a = one_row(*in.scale_a, v.scaling.format, steps * v.scaling.count, one).words;
    scale_b = one_row(*in.scale_b, v.scaling.format, steps * v.scaling.count, one).words;
  }

  u64 result(const Arithmetic& arithmetic, std::string* trace) const {
    u64 sum = to_accumulator(arithmetic, c);
    for (std::size_t step = 0; step * arithmetic.k < a.size(); ++step) {
      const auto part = [&](const std::vector<u64>& all, std::size_t count) {
        return std::span(all).subspan(step * count, count);
      };
      std::vector<FusedBlock> blocks;
      sum = accumulate(
          arithmetic,
          {part(a, arithmetic.k), part(b, arithmetic.k), part(scale_a, arithmetic.scaling.count),
           part(scale_b, arithmetic.scaling.count)},
          sum, &blocks);
      if (trace == nullptr) continue;
      for (const FusedBlock& block : blocks)
        *trace += show_block(arithmetic, block, step * arithmetic.k);
      if (arithmetic.method > Method::fused_groups)
        *trace += fmt::format("after k={}: {}\n", (step + 1) * arithmetic.k - 1,
                              bits_and_value(arithmetic.accumulator(), sum));
    }
    return from_accumulator(arithmetic, sum);
  }
};

std::string describe(const Arithmetic& arithmetic) {
  constexpr std::array<std::string_view, 6> kMethods{
      "blocks of {} products and C, cut {} bits below the largest",
      "exact groups of 16 products, {} in a block with C, cut {} bits below the largest",
      "two f16 blocks from zero, then a rounded add of C",
      "ordinary f32 adds",
      "a chain of fused multiply-adds",
      "exact, then one wrap or clamp"};
  return fmt::format(fmt::runtime(kMethods.at(static_cast<std::size_t>(arithmetic.method))),
                     arithmetic.block.length, arithmetic.block.width);
}

}  // namespace

std::string explain_dot(const Variant& variant, Arch arch, const MatrixOperands& operands,
                        std::size_t row) {
  if (row >= operands.a.shape()[0])
    bad_input("there is no row {}: a has {}", row, operands.a.shape()[0]);
  const Row bits(variant, operands, row);
  std::string text = fmt::format("Row {} on {}\n\n", row, name(arch));
  bits.result(arithmetic_of(variant, arch), &text);
  for (const Chip& other : chips()) {
    if (!is_legal(variant, other.target)) continue;
    const Arithmetic arithmetic = arithmetic_of(variant, other.arch);
    text += fmt::format("{} {:<8} {:<28} {}\n", other.arch == arch ? '>' : ' ', other.name,
                        bits_and_value(arithmetic.d, bits.result(arithmetic, nullptr)),
                        describe(arithmetic));
  }
  return text;
}

}  // namespace tcsim::ref
