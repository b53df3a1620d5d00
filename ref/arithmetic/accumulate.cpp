// The scalar definition of every chip's dot product.
#include <array>
#include <limits>

#include "ref/arithmetic/arithmetic.h"

namespace tcsim::ref {
namespace {

constexpr Rounding kNearest = Rounding::nearest_even;

/// An addend of a fused block, with the exponent that it is aligned by.
struct Term {
  Real value;
  int exponent = 0;
  bool has_exponent = false;  ///< False for zeros, infinities and NaNs, which do not affect E.
  int k = -1;
};

Term operand(Format format, u64 bits, int min_exponent) {
  const Real value = unpack(format, bits);
  if (value.kind != Real::Kind::finite || value.is_zero()) return {value};
  return {value, std::max(leading_exponent(value), min_exponent), true};
}

Term operand(Format format, u64 bits) { return operand(format, bits, info(format).min_exponent()); }

/// Products are exact and are not normalised.
Term operator*(const Term& x, const Term& y) {
  return {multiply(x.value, y.value), x.exponent + y.exponent, x.has_exponent && y.has_exponent,
          std::max(x.k, y.k)};
}

/// Truncates each term toward zero at 2^(E - F), adds them exactly, and converts the sum once.
u64 fuse(const Block& block, Format format, std::span<const Term> terms, FusedBlock& trace) {
  int& largest = trace.largest = block.floor;
  Real special;  // The sum of the infinities and NaNs.
  for (const Term& term : terms) {
    if (term.has_exponent) largest = std::max(largest, term.exponent);
    if (term.value.kind != Real::Kind::finite) special = add(special, term.value, kNearest);
  }
  if (!special.is_zero()) return pack(format, special, kNearest);

  const int unit = largest - block.width;
  s128 sum = 0;
  for (const Term& term : terms) {
    if (term.value.is_zero()) continue;
    const Real truncated = round_to_multiple(term.value, unit, Rounding::toward_zero);
    const auto units = static_cast<s128>(truncated.significand << (truncated.scale - unit));
    sum += truncated.negative ? -units : units;
  }
  if (sum == 0) return 0;

  const Real exact = trace.sum = from_integer(sum, unit);
  const int exponent = std::max(leading_exponent(exact), info(format).min_exponent());
  const Real rounded = round_to_multiple(exact, exponent - block.result_bits, block.rounding);
  return rounded.is_zero() ? 0 : pack(format, rounded, block.rounding, Overflow::infinite);
}

class DotProduct {
 public:
  DotProduct(const Arithmetic& arithmetic, const Factors& factors, std::vector<FusedBlock>* trace)
      : arithmetic_(arithmetic),
        factors_(factors),
        format_(arithmetic.accumulator()),
        trace_(trace) {}

  u64 fused(u64 c) const {
    const int length = arithmetic_.block.length;
    for (int first = 0; first < arithmetic_.k; first += length) {
      std::vector<Term> terms{operand(format_, c)};
      for (int k = first; k < first + length; ++k) terms.push_back(product(k) * scale(k));
      c = block_of(terms);
    }
    return c;
  }

  u64 fused_groups(u64 c) const {
    std::vector<Term> terms{operand(format_, c)};
    for (int first = 0; first < arithmetic_.k; first += kGroupLength) {
      Term group{{}, 0, false, first};  // Aligned by its scales' exponent, even if it cancels.
      for (int k = first; k < first + kGroupLength; ++k) {
        // This rounding is exact: every e2m1 value is a multiple of 1/2.
        group.value = round_to_multiple(add(group.value, product(k).value, kNearest), -2, kNearest);
        group.has_exponent |= product(k).has_exponent;
      }

      terms.push_back(group * scale(first));
    }
    return block_of(terms);
  }

  u64 widened(u64 c) const {
    u64 sum = 0;
    for (const int half : {0, 1}) {
      std::vector<Term> terms{operand(format_, sum)};
      for (int k = 0; k < arithmetic_.k; ++k) {
        if (k % 4 / 2 == half) terms.push_back(product(k));
      }
      sum = block_of(terms);
    }
    return pack(format_, add(unpack(format_, sum), unpack(format_, c), kNearest), kNearest);
  }

  u64 f32_chain(u64 c) const {
    const auto plus = [](const Real& x, const Real& y) {
      return unpack(Format::f32, pack(Format::f32, add(x, y, kNearest), kNearest));
    };
    const auto p = [&](int k) { return product(k).value; };
    const Real start = unpack(format_, c);
    const Real sum = format_ == Format::f16
                         ? plus(plus(start, plus(p(0), p(1))), plus(p(2), p(3)))
                         : plus(plus(plus(plus(plus(Real{}, p(0)), p(1)), p(2)), p(3)), start);
    return pack(format_, sum, kNearest);
  }

  u64 f64_chain(u64 c) const {
    for (int k = 0; k < arithmetic_.k; ++k)
      c = fma_f64(factors_.a[k], factors_.b[k], c, arithmetic_.rounding);
    return c;
  }

  u64 integer(u64 c) const {
    s64 sum = integer_value(Format::s32, c);
    for (int k = 0; k < arithmetic_.k; ++k) {
      const s64 a = integer_value(arithmetic_.a, factors_.a[k]);
      const s64 b = integer_value(arithmetic_.b, factors_.b[k]);
      sum += arithmetic_.bit_operation == BitOperation::bit_xor ? a ^ b : a * b;
    }
    using Limits = std::numeric_limits<s32>;
    return static_cast<u32>(
        arithmetic_.satfinite ? std::clamp<s64>(sum, Limits::min(), Limits::max()) : sum);
  }

 private:
  u64 block_of(std::span<const Term> terms) const {
    FusedBlock block;
    block.result = fuse(arithmetic_.block, format_, terms, block);
    if (trace_ == nullptr) return block.result;
    for (const Term& term : terms) block.terms.emplace_back(term.k, term.value);
    return trace_->emplace_back(std::move(block)).result;
  }

  Term product(int k) const {
    Term a = operand(arithmetic_.a, factors_.a[k], arithmetic_.min_exponent(arithmetic_.a));
    a.k = k;
    return a * operand(arithmetic_.b, factors_.b[k], arithmetic_.min_exponent(arithmetic_.b));
  }

  Term scale(int k) const {
    if (arithmetic_.scaling.count == 0) return {from_integer(1), 0, true};
    const int index = k / arithmetic_.scale_length();
    return operand(arithmetic_.scaling.format, factors_.scale_a[index]) *
           operand(arithmetic_.scaling.format, factors_.scale_b[index]);
  }

  const Arithmetic& arithmetic_;
  const Factors& factors_;
  Format format_;
  std::vector<FusedBlock>* trace_;
};

}  // namespace

u64 accumulate(const Arithmetic& arithmetic, const Factors& factors, u64 c,
               std::vector<FusedBlock>* trace) {
  const DotProduct dot(arithmetic, factors, trace);
  switch (arithmetic.method) {
    case Method::fused:
      return dot.fused(c);
    case Method::fused_groups:
      return dot.fused_groups(c);
    case Method::widened:
      return dot.widened(c);
    case Method::f32_chain:
      return dot.f32_chain(c);
    case Method::f64_chain:
      return dot.f64_chain(c);
    case Method::integer:
      break;
  }
  return dot.integer(c);
}

u64 to_accumulator(const Arithmetic& arithmetic, u64 c) {
  const Format format = arithmetic.accumulator();
  return arithmetic.c == format ? c : convert(arithmetic.c, format, c);
}

u64 from_accumulator(const Arithmetic& arithmetic, u64 sum) {
  const Format format = arithmetic.accumulator();
  return arithmetic.d == format ? sum : convert(format, arithmetic.d, sum);
}

}  // namespace tcsim::ref
