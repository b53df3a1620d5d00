// The public matmul: shapes, batches, the bias and the final rounding, around a LibraryProduct.
#include "tcsim/matmul.h"

#include "base/array.h"
#include "ref/mma/bit_matrix.h"
#include "ref/mma/library_product.h"
#include "ref/number/elements.h"

namespace tcsim {
namespace {

using Shape = std::vector<std::size_t>;

DType raw_type(Format format) { return {'u', std::bit_ceil(ceil_div(0U + bit_width(format), 8U))}; }

void set_bits(Array& array, std::size_t index, u64 bits) {
  std::memcpy(&array.bytes()[index * array.dtype().size], &bits, array.dtype().size);
}

/// An array's elements as raw bits of `format`, with the given shape.
Array raw_bits(const Array& array, Format format, std::string_view label, const Shape& shape,
               const MatrixOptions& options) {
  Array raw(raw_type(format), shape);
  if (array.dtype() == raw.dtype() && bit_width(format) % 8 == 0) {
    std::ranges::copy(array.bytes(), raw.bytes().begin());
    return raw;
  }
  const auto bits = ref::to_bits<u64>(array, 1, format, label, options);
  for (std::size_t i = 0; i < bits.words.size(); ++i) set_bits(raw, i, bits.words[i]);
  return raw;
}

std::size_t batch_extent(const Array& array, std::size_t axis_from_end) {
  const Shape& shape = array.shape();
  return axis_from_end + 2 < shape.size() ? shape[shape.size() - 3 - axis_from_end] : 1;
}

Shape result_shape(const Array& a, const Array& b) {
  const auto refuse = [&](std::string_view reason) {
    bad_input("a has shape {} and b has {}, but {}", list_text(a.shape()), list_text(b.shape()),
              reason);
  };
  if (std::min(a.shape().size(), b.shape().size()) < 2) refuse("each needs two dimensions or more");
  if (a.shape().back() != b.shape().end()[-2]) refuse("a must have as many columns as b has rows");
  Shape shape{a.shape().end()[-2], b.shape().back()};
  for (std::size_t axis = 0; axis + 2 < std::max(a.shape().size(), b.shape().size()); ++axis) {
    const std::size_t x = batch_extent(a, axis);
    const std::size_t y = batch_extent(b, axis);
    if (x != y && x != 1 && y != 1) refuse("their batches do not broadcast");
    shape.insert(shape.begin(), x == 1 ? y : x);
  }
  return shape;
}

/// The matrix of an operand that one batch of the result uses.
Array matrix_for(const Array& operand, const Shape& result, std::size_t batch) {
  Array matrix(operand.dtype(), {operand.shape().end()[-2], operand.shape().back()});
  std::size_t offset = 0;
  std::size_t step = matrix.bytes().size();
  for (std::size_t axis = 0; axis + 2 < result.size(); ++axis) {
    const std::size_t extent = result[result.size() - 3 - axis];
    offset += batch % extent % batch_extent(operand, axis) * step;
    step *= batch_extent(operand, axis);
    batch /= extent;
  }
  std::ranges::copy(operand.bytes().subspan(offset, matrix.bytes().size()), matrix.bytes().begin());
  return matrix;
}

/// Checks the scales of A, or of B, and gives their raw bits. Absent f32 scales are 1.
Array scales_of(const std::optional<Array>& given, bool of_a, std::size_t lines, std::size_t k,
                Format format, const MatrixOptions& options) {
  const std::string_view label = of_a ? "scale_a" : "scale_b";
  if (!given && format != Format::f32) bad_input("block scales need both scale_a and scale_b");
  const Array scales = given.value_or(Array::of<float>({1}));
  const Shape shape = scales.size() == 1 ? Shape{1, 1} : scales.shape();
  const auto fits = [&](std::size_t line_count, std::size_t blocks) {
    return shape == (of_a ? Shape{line_count, blocks} : Shape{blocks, line_count});
  };
  constexpr std::size_t kBlock = ref::LibraryProduct::kScaleBlock;
  const std::size_t block = format == Format::f32 ? kBlock : format == Format::ue8m0 ? 32 : 16;
  if (!fits(lines, ceil_div(k, block)) &&
      !(format == Format::f32 &&
        (fits(1, 1) || fits(lines, 1) || fits(ceil_div(lines, block), ceil_div(k, block))))) {
    bad_input("{} has shape {}, which does not fit {} {} with K = {} in blocks of {}", label,
              list_text(shape), lines, of_a ? "rows" : "columns", k, block);
  }
  return raw_bits(scales, format, label, shape, {.threads = options.threads});
}

}  // namespace

MatmulResult matmul(Arch arch, const MatmulOperands& operands, const MatmulMode& mode, Format d,
                    const MatrixOptions& options) {
  const Shape shape = result_shape(operands.a, operands.b);
  const std::size_t m = shape.end()[-2];
  const std::size_t n = shape.back();
  const std::size_t k = operands.a.shape().back();
  const ref::LibraryProduct product(arch, mode);
  const Format sum = product.accumulator();
  const Array a = raw_bits(operands.a, mode.a, "a", operands.a.shape(), options);
  const Array b = raw_bits(operands.b, mode.b, "b", operands.b.shape(), options);

  ref::LibraryOperands each;
  float factor = 1;
  if (operands.scale_a || operands.scale_b || mode.scales != Format::f32) {
    if (sum != Format::f32) bad_input("scales need f32 sums, but these are {}", name(sum));
    each.scale_a = scales_of(operands.scale_a, true, m, k, mode.scales, options);
    each.scale_b = scales_of(operands.scale_b, false, n, k, mode.scales, options);
    each.scales_along_k = mode.scales == Format::f32 &&
                          (each.scale_a->shape()[1] > 1 || each.scale_b->shape()[0] > 1);
    if (mode.scales == Format::f32 && each.scale_a->size() * each.scale_b->size() == 1) {
      factor = each.scale_a->as<float>()[0] * each.scale_b->as<float>()[0];
      each = {};
    }
  }
  if (operands.bias && operands.bias->shape() != Shape{n})
    bad_input("bias has shape {}, but must have [{}]", list_text(operands.bias->shape()), n);
  const Array bias =
      raw_bits(operands.bias.value_or(Array(raw_type(sum), {n})), sum, "bias", {n}, {});

  const auto finish = [&](u64 bits, std::size_t column) {
    const double x = decode(sum, bits);
    const double added = decode(sum, element_bits(bias, column));
    const double value =
        sum == Format::f32 ? static_cast<float>(x) * factor + static_cast<float>(added) : x + added;
    return ref::round_saturating(d, value);
  };
  MatmulResult result{Array(raw_type(d), shape), product.spelling()};
  for (std::size_t first = 0; first < result.d.size(); first += m * n) {
    each.a = matrix_for(a, shape, first / (m * n));
    each.b = matrix_for(b, shape, first / (m * n));
    const Array sums = product.sums(each, options);
    const bool is_final = sum == d && factor == 1 && !operands.bias;
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const u64 bits = element_bits(sums, i);
      set_bits(result.d, first + i, is_final ? bits : finish(bits, i % n));
    }
  }
  return result;
}

}  // namespace tcsim
