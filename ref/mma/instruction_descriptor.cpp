#include "ref/mma/instruction_descriptor.h"

#include <numeric>

#include "ref/catalogue/catalogue.h"

namespace tcsim::ref {
namespace {

using Codes = std::vector<std::optional<Format>>;

const Codes& accumulator_codes() {
  static const Codes codes{Format::f16, Format::f32, Format::s32};
  return codes;
}

Codes input_codes(Kind kind) {
  using enum Format;
  if (kind == Kind::f16) return {f16, bf16};
  if (kind == Kind::tf32) return {{}, {}, tf32};
  if (kind == Kind::i8) return {u8, s8};
  if (one_of(kind, {Kind::mxf4, Kind::mxf4nvf4})) return {{}, e2m1};
  return {e4m3, e5m2, {}, e2m3, e3m2, e2m1};
}

u32 code_of(const Codes& codes, Format format) {
  return std::find(codes.begin(), codes.end(), format) - codes.begin();
}

class Reader {
 public:
  explicit Reader(u32 bits) : bits_(bits) {}

  int number(int first, int count) const {
    return static_cast<int>(bit_field(bits_, first, count));
  }
  bool flag(int bit) const { return number(bit, 1) != 0; }

  [[noreturn]] void fail(std::string_view field, int first, int count, std::string_view why) const {
    bad_input("its {} ({}) is {}, {}", field,
              count == 1 ? fmt::format("bit {}", first)
                         : fmt::format("bits {}-{}", first, first + count - 1),
              number(first, count), why);
  }

  Format type(std::string_view field, int first, int count, const Codes& codes) const {
    const auto code = static_cast<std::size_t>(number(first, count));
    if (code >= codes.size() || !codes[code])
      fail(field, first, count, "which is no type of this kind");
    return codes[code].value_or(Format::f32);
  }

  int scale_id(std::string_view field, int first, int scales) const {
    if (number(first, 2) % scales != 0)
      fail(field, first, 2, fmt::format("but must be a multiple of {}", scales));
    return number(first, 2);
  }

 private:
  u32 bits_;
};

void check_transposes(const InstructionDescriptor& out, const Reader& in) {
  const Variant& v = out.variant;
  const bool is_packed = one_of(v.kind, {Kind::mxf4, Kind::mxf4nvf4});
  constexpr std::string_view kPacked = "but the operands of kind::mxf4 and mxf4nvf4 are K-major";
  if (out.transpose_a && is_packed) in.fail("transpose A", 15, 1, kPacked);
  if (out.transpose_b && is_packed) in.fail("transpose B", 16, 1, kPacked);
  if (out.transpose_b && info(v.b).bits <= 8 && v.shape.n % (16 * v.cta_group) != 0) {
    in.fail("transpose B", 16, 1,
            fmt::format("but then a B of 8 bits or fewer needs N to be a multiple of {}",
                        16 * v.cta_group));
  }
}

}  // namespace

InstructionDescriptor InstructionDescriptor::decode(u32 bits, const Variant& form, Target target) {
  const Reader in(bits);
  const bool scaled = form.scaling.count != 0;
  const bool fp4 = one_of(form.kind, {Kind::mxf4, Kind::mxf4nvf4});
  const bool long_k = fp4 && in.flag(31);
  if (long_k && (form.is_sparse() || !Availability{103, 103, "a"}.includes(target)))
    in.fail("K", 31, 1, "but only a dense MMA on sm_103a can have K = 96");
  if (const u32 reserved = bits & (fp4      ? 0x0700'104b
                                   : scaled ? 0x8700'004b
                                            : 0x2080'0040);
      reserved != 0)
    in.fail("reserved field", std::countr_zero(reserved), 1, "but must be 0");
  if (in.flag(2) != form.is_sparse())
    in.fail("sparsity", 2, 1,
            form.is_sparse() ? "but the opcode has .sp" : "but the opcode has no .sp");

  InstructionDescriptor out{form,        in.flag(13), in.flag(14),
                            in.flag(15), in.flag(16), in.number(0, 2)};
  Variant& v = out.variant;
  v.a = in.type("A type", 7, 3, input_codes(form.kind));
  v.b = in.type("B type", 10, 3, input_codes(form.kind));
  v.c = v.d = scaled ? Format::f32 : in.type("D type", 4, 2, accumulator_codes());
  v.satfinite = in.flag(3);
  const int k = long_k ? 96 : fp4 ? 64 : 256 / std::max(8, info(v.a).bits);
  v.shape = {in.number(24, 5) * 16, in.number(17, 6) * 8, form.is_sparse() ? 2 * k : k};
  if (scaled) {
    v.scaling.format = in.flag(23) ? Format::ue8m0 : Format::ue4m3;
    if (fp4) v.scaling.count = (form.scaling.count >= 4 ? 4 : 2) * k / 64;
    out.scale_a_id = in.scale_id("A scale id", 29, std::gcd(v.scaling.count, 4));
    out.scale_b_id = in.scale_id("B scale id", 4, std::gcd(v.scaling.count, 4));
  } else if (const int shift = in.number(30, 2); shift != 0) {
    out.most_shift = 4 << shift;
  }
  if (v.is_sparse() && out.selector != 0 && info(v.a).bits <= 8)
    in.fail("sparsity selector", 0, 2, "but must be 0 for .kind::i8 and .kind::f8f6f4");
  if (v.satfinite && form.kind != Kind::i8) in.fail("saturate", 3, 1, "but only integers saturate");
  if (form.kind == Kind::i8 && in.number(13, 2) != 0)
    in.fail("negate", 13, 2, "but integers cannot be negated");
  with_context([&] { return fmt::format("its M, N and types make {}", spelling(v)); },
               [&] { check_legal(v, target); });
  check_transposes(out, in);
  return out;
}

u32 InstructionDescriptor::encode() const {
  const Variant& v = variant;
  const auto at = [](int first, auto value) { return static_cast<u32>(value) << first; };
  const u32 common = at(0, selector) | at(2, v.is_sparse()) | at(3, v.satfinite) |
                     at(7, code_of(input_codes(v.kind), v.a)) |
                     at(10, code_of(input_codes(v.kind), v.b)) | at(13, negate_a) |
                     at(14, negate_b) | at(15, transpose_a) | at(16, transpose_b) |
                     at(17, v.shape.n / 8) | at(24, v.shape.m / 16);
  if (v.scaling.count != 0)
    return common | at(4, scale_b_id) | at(23, v.scaling.format == Format::ue8m0) |
           at(29, scale_a_id) | at(31, v.shape.k == 96);
  return common | at(4, code_of(accumulator_codes(), v.d)) |
         at(30, std::bit_width(static_cast<u32>(most_shift / 8)));
}

void check_tcgen05_operand(const MatrixDescriptor& fields, bool mn_major, int bits, Arch arch) {
  if (mn_major && bits == 4) bad_input("a 4-bit operand with no padding must be K-major");
  if (mn_major && (bits == 32) != (fields.swizzle.atom == 32)) {
    bad_input(
        "its swizzle mode (bits 61-63) must be 1, the 128-byte swizzle of 32-byte atoms, for an "
        "MN-major tf32 operand, and for no other MN-major one");
  }
  if (!fields.leading_is_absolute) return;
  if (arch != Arch::sm_103a)
    bad_input("its leading dimension is absolute (bit 52), which only sm_103a has");
  if (mn_major || fields.swizzle != Swizzle{128} || fields.base_offset != 0) {
    bad_input(
        "an absolute leading dimension (bit 52) needs a K-major operand, the 128-byte swizzle and "
        "a base offset of 0");
  }
}

std::string opcode_of(const Variant& variant) {
  const std::string whole = spelling(variant);
  return whole.substr(0, whole.find(fmt::format(".{}", to_string(variant.shape))));
}

}  // namespace tcsim::ref
