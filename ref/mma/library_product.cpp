#include "ref/mma/library_product.h"

#include <cmath>

#include "base/array.h"
#include "base/float_environment.h"
#include "ref/arithmetic/vector/fma_product.h"
#include "ref/catalogue/catalogue.h"
#include "ref/mma/gemm.h"

namespace tcsim::ref {
namespace {

using std::size_t;

template <class T>
std::span<T> elements(Array& array) {
  return {reinterpret_cast<T*>(array.bytes().data()), array.size()};
}

Format usual_accumulator(Format operand) {
  if (operand == Format::f64) return operand;
  return info(operand).is_float() ? Format::f32 : Format::s32;
}

/// The dense instruction of the chip's fastest unit. Its M and N do not affect the sums.
std::optional<Variant> fastest_variant(Target target, const MatmulMode& mode, Format accumulator) {
  const int block = mode.scales == Format::ue8m0 ? 32 : mode.scales == Format::ue4m3 ? 16 : 0;
  using enum Kind;
  for (const auto& [unit, m, n] : {std::tuple(Unit::tcgen05, 128, 128),
                                   {Unit::wgmma, 64, 128},
                                   {Unit::mma, 16, 8},
                                   {Unit::mma, 8, 8}}) {
    for (const int k : {64, 32, 16, 8, 4}) {
      for (const Kind kind : {none, f16, tf32, i8, f8f6f4, mxf4, mxf4nvf4, mxf8f6f4}) {
        Variant variant;
        std::tie(variant.unit, variant.shape, variant.kind) =
            std::tuple(unit, Shape{m, n, k}, kind);
        std::tie(variant.a, variant.b) = std::tie(mode.a, mode.b);
        variant.c = variant.d = accumulator;
        if (block != 0) variant.scaling = {mode.scales, k / block};
        if (k >= block && is_legal(variant, target)) return variant;
      }
    }
  }
  return std::nullopt;
}

/// The rows, or the columns, from `first` on.
Array slice(const Array& matrix, bool of_rows, size_t first, size_t count) {
  const size_t rows = matrix.shape()[0];
  const size_t row_bytes = matrix.shape()[1] * matrix.dtype().size;
  Array part(matrix.dtype(), {of_rows ? count : rows, of_rows ? matrix.shape()[1] : count});
  if (of_rows) {
    std::ranges::copy(matrix.bytes().subspan(first * row_bytes, count * row_bytes),
                      part.bytes().begin());
    return part;
  }
  const size_t size = matrix.dtype().size;
  for (size_t row = 0; row < rows; ++row) {
    std::ranges::copy(matrix.bytes().subspan(row * row_bytes + first * size, count * size),
                      part.bytes().subspan(row * count * size).begin());
  }
  return part;
}

void round_to_tf32(Array& array) {
  for (u32& bits : elements<u32>(array)) {
    const bool is_nan = (bits & 0x7fff'ffff) > 0x7f80'0000;
    bits = is_nan ? 0x7fff'ffff : bits + 0xfff + (bits >> 13 & 1);
  }
}

std::vector<float> as_floats(const Array& array, Format format) {
  if (one_of(format, {Format::f32, Format::tf32})) return array.as<float>();
  std::vector<float> values(array.size());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(decode(format, element_bits(array, i)));
  return values;
}

/// The f32 scale of each row of A, or of each column of B, in one block of K.
std::vector<float> line_scales(const Array& scales, bool of_a, size_t lines, size_t block) {
  const size_t count = scales.shape()[of_a ? 0 : 1];
  const size_t blocks = scales.shape()[of_a ? 1 : 0];
  block = std::min(block, blocks - 1);
  std::vector<float> factors(lines);
  for (size_t line = 0; line < lines; ++line) {
    const size_t at = count == lines ? line : count == 1 ? 0 : line / LibraryProduct::kScaleBlock;
    factors[line] = std::bit_cast<float>(
        static_cast<u32>(element_bits(scales, of_a ? at * blocks + block : block * count + at)));
  }
  return factors;
}

/// Replaces each f32 sum by `update(sum, index, scale of its row, scale of its column)`.
template <class Update>
void scale_sums(Array& sums, const LibraryOperands& in, size_t block, Update update) {
  const auto of_rows = line_scales(*in.scale_a, true, sums.shape()[0], block);
  const auto of_columns = line_scales(*in.scale_b, false, sums.shape()[1], block);
  const std::span<float> values = elements<float>(sums);
  for (size_t index = 0; const float a : of_rows) {
    for (const float b : of_columns) {
      values[index] = update(values[index], index, a, b);
      ++index;
    }
  }
}

void add_to(Array& sums, Array terms, Format format) {
  const auto add = [&]<class T>(T) {
    std::ranges::transform(elements<T>(sums), elements<T>(terms), elements<T>(sums).begin(),
                           std::plus());
  };
  if (format == Format::f32) return add(float{});
  if (format == Format::f64) return add(double{});
  if (format == Format::s32) return add(u32{});
  std::ranges::transform(
      elements<u16>(sums), elements<u16>(terms), elements<u16>(sums).begin(), [&](u16 x, u16 y) {
        return static_cast<u16>(encode(format, decode(format, x) + decode(format, y)));
      });
}

}  // namespace

LibraryProduct::LibraryProduct(Arch arch, const MatmulMode& mode, bool uses_tensor_cores)
    : mode_(mode), accumulator_(mode.accumulator.value_or(usual_accumulator(mode.a))), arch_(arch) {
  using enum Format;
  if (mode.splits < 1) bad_input("the number of splits is {}, but must be at least 1", mode.splits);
  // Exact sums and chains of f64 multiply-adds are the same with or without a tensor core.
  if (one_of(accumulator_, {s32, f64}) && chip(arch).target.sm < 80) arch_ = Arch::sm_80;
  const bool can_be_scalar = mode.a == mode.b && one_of(mode.a, {f32, tf32, f16, bf16}) &&
                             accumulator_ == f32 && mode.scales == f32;
  if (uses_tensor_cores || !can_be_scalar)
    variant_ = fastest_variant(chip(arch_).target, mode, accumulator_);
  if (!variant_ && !can_be_scalar) {
    bad_input("{} cannot multiply {} by {} into {}{}", name(arch), name(mode.a), name(mode.b),
              name(accumulator_),
              mode.scales == f32 ? "" : fmt::format(" with {} scales", name(mode.scales)));
  }
  promotes_ = one_of(mode.a, {e4m3, e5m2}) && !mode.fast_accumulation &&
              one_of(arch, {Arch::sm_89, Arch::sm_90a});
}

std::string LibraryProduct::spelling() const {
  return variant_ ? ref::spelling(*variant_) : "fma.rn.f32";
}

Array LibraryProduct::chain(const LibraryOperands& in, size_t first, size_t depth,
                            const MatrixOptions& options) const {
  MatrixOperands part{slice(in.a, false, first, depth), slice(in.b, true, first, depth)};
  if (!variant_) {
    Array sums(DType::of<u32>(), {in.a.shape()[0], in.b.shape()[1]});
    fma_product(as_floats(part.a, mode_.a), as_floats(part.b, mode_.b), elements<float>(sums),
                depth, options.threads);
    return sums;
  }
  if (variant_->scaling.count != 0 && in.scale_a) {
    const size_t block = variant_->shape.k / variant_->scaling.count;
    part.scale_a = slice(*in.scale_a, false, first / block, ceil_div(depth, block));
    part.scale_b = slice(*in.scale_b, true, first / block, ceil_div(depth, block));
  }
  return gemm(*variant_, arithmetic_of(*variant_, arch_), part, options);
}

Array LibraryProduct::split_sums(const LibraryOperands& in, size_t first, size_t end,
                                 const MatrixOptions& options) const {
  if (!promotes_ && !in.scales_along_k) return chain(in, first, end - first, options);
  Array sums(DType::of<u32>(), {in.a.shape()[0], in.b.shape()[1]});
  for (size_t at = first; at < end; at += kScaleBlock) {
    Array terms = chain(in, at, std::min(kScaleBlock, end - at), options);
    if (!in.scales_along_k) {
      add_to(sums, std::move(terms), Format::f32);
      continue;
    }
    // If a whole tile shares one of its two scales, the scales are multiplied first.
    const bool are_per_line =
        in.scale_a->shape()[0] == sums.shape()[0] && in.scale_b->shape()[1] == sums.shape()[1];
    const std::span<float> term = elements<float>(terms);
    scale_sums(sums, in, at / kScaleBlock, [&](float sum, size_t i, float a, float b) {
      return are_per_line ? std::fma(term[i] * a, b, sum) : std::fma(term[i], a * b, sum);
    });
  }
  return sums;
}

Array LibraryProduct::sums(LibraryOperands in, const MatrixOptions& options) const {
  const DefaultFloatEnvironment environment;
  if (mode_.a == Format::tf32 && variant_) {
    round_to_tf32(in.a);
    round_to_tf32(in.b);
  }
  const size_t k = in.a.shape()[1];
  const size_t step = promotes_ || in.scales_along_k ? kScaleBlock
                      : variant_                     ? variant_->shape.k
                                                     : 1;
  const size_t depth = round_up(ceil_div<size_t>(k, mode_.splits), step);
  Array sums = split_sums(in, 0, std::min(depth, k), options);
  for (size_t first = depth; first < k; first += depth)
    add_to(sums, split_sums(in, first, std::min(first + depth, k), options), accumulator_);
  if (in.scale_a && mode_.scales == Format::f32 && !in.scales_along_k)
    scale_sums(sums, in, 0, [](float sum, size_t, float a, float b) { return sum * b * a; });
  return sums;
}

}  // namespace tcsim::ref
