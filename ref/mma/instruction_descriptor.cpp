#include "ref/mma/instruction_descriptor.h"

#include <numeric>

#include "ref/catalogue/catalogue.h"
#include "ref/mma/tmem.h"

namespace tcsim::ref {
namespace {

using Codes = std::vector<std::optional<Format>>;

const Codes& accumulator_codes() {
  static const Codes codes{Format::f16, Format::f32, Format::s32};
  return codes;
}

const Codes& scale_codes() {
  static const Codes codes{Format::ue4m3, Format::ue8m0, Format::ue5m3};
  return codes;
}

Codes input_codes(Kind kind) {
  using enum Format;
  if (kind == Kind::f16) return {f16, bf16};
  if (kind == Kind::tf32) return {{}, {}, tf32};
  if (kind == Kind::i8) return {u8, s8};
  if (kind == Kind::ti16) return {{}, {}, {}, s1z4m11};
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

/// The stored K of an MMA whose K field is 0.
int basic_k(const Variant& v) {
  return v.is_fp4_kind()                           ? 64
         : one_of(v.kind, {Kind::f16, Kind::ti16}) ? 16
         : v.kind == Kind::tf32                    ? 8
                                                   : 32;
}

/// The bit that doubles K, in the kinds that have one.
int doubling_bit(const Variant& v) { return v.is_fp4_kind() ? 3 : v.scaling.count != 0 ? 31 : 29; }

u32 reserved_bits(const Variant& form, Target target) {
  const u32 on_blackwell = form.is_fp4_kind()        ? 0x0700'104b
                           : form.scaling.count != 0 ? 0x8700'004b
                                                     : 0x2080'0040;
  if (!kRubin.includes(target)) return on_blackwell;
  return form.is_fp4_kind()                             ? 0x0200'0043
         : form.scaling.count != 0                      ? 0x0300'004b
         : one_of(form.kind, {Kind::f16, Kind::f8f6f4}) ? 0x0080'0040
                                                        : on_blackwell;
}

/// The number of elements that the MMA takes from each row of A.
int read_stored_k(const Reader& in, const Variant& form, Target target) {
  // cuDNN's kernels set the bit for kind::f16 too, and still step through K by 16.
  const bool is_doubled = in.flag(doubling_bit(form)) && form.kind != Kind::f16;
  if (!form.is_fp4_kind() || !in.flag(31)) return basic_k(form) * (is_doubled ? 2 : 1);
  if (is_doubled) in.fail("K", 31, 1, "but so is its upper bit (bit 3), which makes no K");
  if (!(form.is_sparse() ? kRubin : kRowsOf96).includes(target)) {
    in.fail("K", 31, 1,
            form.is_sparse() ? "but only sm_107a has a sparse MMA with K = 192"
                             : "but only sm_103a and sm_107a have K = 96");
  }
  return 96;
}

void check_transposes(const InstructionDescriptor& out, const Reader& in) {
  const Variant& v = out.variant;
  const std::string_view why =
      v.is_fp4_kind() ? "but the operands of kind::mxf4 and mxf4nvf4 are K-major"
                      : "but an operand of fewer than 8 bits with no padding is K-major";
  if (out.transpose_a && slot_bits(v, Operand::a) < 8) in.fail("transpose A", 15, 1, why);
  if (out.transpose_b && slot_bits(v, Operand::b) < 8) in.fail("transpose B", 16, 1, why);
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
  if (const u32 reserved = bits & reserved_bits(form, target); reserved != 0)
    in.fail("reserved field", std::countr_zero(reserved), 1, "but must be 0");
  if (in.flag(2) != form.is_sparse())
    in.fail("sparsity", 2, 1,
            form.is_sparse() ? "but the opcode has .sp" : "but the opcode has no .sp");

  InstructionDescriptor out{form,        in.flag(13), in.flag(14),
                            in.flag(15), in.flag(16), in.number(0, 2)};
  Variant& v = out.variant;
  v.a = in.type("A type", 7, 3, input_codes(form.kind));
  v.b = in.type("B type", 10, form.is_fp4_kind() ? 2 : 3, input_codes(form.kind));
  v.c = v.d = scaled ? Format::f32 : in.type("D type", 4, 2, accumulator_codes());
  v.satfinite = !scaled && in.flag(3);
  v.unpaired_fp4 = has_unpaired_fp4(v, target);
  if (v.unpaired_fp4 && !in.flag(12))
    in.fail("sparsity version", 12, 1, "but must be 1 on sm_107a, whose fp4 sparsity is 2:4");
  const int k = read_stored_k(in, form, target);
  v.shape = {scaled ? in.number(27, 2) * 128 : in.number(24, 5) * 16, in.number(17, 6) * 8,
             form.is_sparse() ? 2 * k : k};
  if (scaled) {
    v.scaling.format = in.type("scale type", 23, 2, scale_codes());
    v.scaling.count = k / (form.stored_k() / form.scaling.count);
    out.scales_a_by_lane = in.flag(26);
    out.scale_a_id = in.scale_id("A scale id", 29, std::gcd(v.scaling.count, 4));
    out.scale_b_id = in.scale_id("B scale id", 4, std::gcd(v.scaling.count, 4));
  } else if (const int shift = in.number(30, 2); shift != 0) {
    out.most_shift = 4 << shift;
  }
  if (v.is_sparse() && out.selector != 0 && info(v.a).bits <= 8)
    in.fail("sparsity selector", 0, 2, "but must be 0 for .kind::i8 and .kind::f8f6f4");
  if (v.satfinite && form.kind != Kind::i8)
    in.fail("saturate", 3, 1, "but only .kind::i8 saturates");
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
                     at(17, v.shape.n / 8) | at(24, v.shape.m / 16) |
                     at(doubling_bit(v), v.stored_k() == 2 * basic_k(v));
  if (v.scaling.count != 0)
    return common | at(4, scale_b_id) | at(12, v.unpaired_fp4) |
           at(23, code_of(scale_codes(), v.scaling.format)) | at(26, scales_a_by_lane) |
           at(29, scale_a_id) | at(31, v.stored_k() == 96);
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
  if (!kRowsOf96.includes(chip(arch).target))
    bad_input("its leading dimension is absolute (bit 52), which only sm_103a and sm_107a have");
  const bool takes_swizzle =
      fields.swizzle == Swizzle{128} || (arch == Arch::sm_107a && fields.swizzle == Swizzle{64});
  if (mn_major || !takes_swizzle || fields.base_offset != 0) {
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
