#include "apps/cuda/x86_access.h"

namespace tcsim::cuda {
namespace {

/// The mandatory prefix of an SSE instruction, numbered as in VEX.pp.
enum class Prefix : u8 { none, x66, xf3, xf2 };

struct Encoding {
  Prefix prefix = Prefix::none;
  bool is_wide = false;  ///< REX.W or VEX.W.
  u64 vector_bytes = 16;

  u64 integer_bytes() const { return is_wide ? 8 : prefix == Prefix::x66 ? 2 : 4; }
  /// For the opcodes that come in pairs, of which the even one takes a byte.
  u64 bytes_by_low_bit(u8 opcode) const { return opcode % 2 == 0 ? 1 : integer_bytes(); }
};

u64 one_byte_map(u8 opcode, const Encoding& encoding) {
  if (opcode == 0x63) return 4;                                       // movsxd
  if (one_of(opcode, {0x69, 0x6b})) return encoding.integer_bytes();  // imul
  const bool is_arithmetic =
      (opcode < 0x40 && opcode % 8 < 4) || (opcode >= 0x80 && opcode <= 0x8b);
  // Strings, shifts, mov of an immediate, and the unary group.
  const bool is_paired = one_of(opcode & 0xfe, {0xa4, 0xaa, 0xc0, 0xc6, 0xd0, 0xd2, 0xf6, 0xfe});
  return is_arithmetic || is_paired ? encoding.bytes_by_low_bit(opcode) : 1;
}

/// The opcodes after 0F, in their legacy, VEX and EVEX forms.
u64 two_byte_map(u8 opcode, const Encoding& encoding) {
  const Prefix prefix = encoding.prefix;
  if (one_of(opcode, {0xb7, 0xbf})) return 2;  // movzx, movsx
  if (one_of(opcode & 0xfe, {0xb0, 0xc0}))
    return encoding.bytes_by_low_bit(opcode);                                  // cmpxchg, xadd
  if (one_of(opcode, {0x10, 0x11, 0x51, 0x58, 0x59, 0x5c, 0x5d, 0x5e, 0x5f}))  // ss, sd, ps or pd
    return prefix == Prefix::xf3 ? 4 : prefix == Prefix::xf2 ? 8 : encoding.vector_bytes;
  if (one_of(opcode, {0x2e, 0x2f})) return prefix == Prefix::x66 ? 8 : 4;  // comiss, comisd
  if (one_of(opcode, {0x12, 0x13, 0x16, 0x17, 0xd6})) return 8;            // movlps, movhps, movq
  if (one_of(opcode, {0x6e, 0x7e})) return encoding.is_wide || prefix == Prefix::xf3 ? 8 : 4;
  const bool is_packed_integer =
      prefix != Prefix::none && one_of(opcode, {0x6f, 0x7f, 0xd4, 0xe7, 0xfa, 0xfb, 0xfe});
  return is_packed_integer || one_of(opcode, {0x28, 0x29, 0x2b}) ? encoding.vector_bytes : 1;
}

}  // namespace

u64 x86_access_bytes(const u8* code) {
  Encoding encoding;
  for (; one_of(*code, {0x66, 0xf3, 0xf2, 0xf0, 0x2e, 0x3e, 0x64, 0x65, 0x67}); ++code) {
    if (*code == 0x66) encoding.prefix = Prefix::x66;
    if (one_of(*code, {0xf2, 0xf3})) encoding.prefix = *code == 0xf3 ? Prefix::xf3 : Prefix::xf2;
  }
  if ((*code & 0xf0) == 0x40) encoding.is_wide = (*code++ & 8) != 0;
  const auto extended = [](u8 fields, u64 vector_bytes) {
    return Encoding{static_cast<Prefix>(fields & 3), (fields & 0x80) != 0, vector_bytes};
  };
  switch (code[0]) {
    case 0x0f:
      return two_byte_map(code[1], encoding);
    case 0xc5:  // Two-byte VEX, which has no W.
      return two_byte_map(code[2], extended(code[1] & 0x7f, (code[1] & 4) != 0 ? 32 : 16));
    case 0xc4:  // Three-byte VEX.
      if ((code[1] & 0x1f) != 1) return 1;
      return two_byte_map(code[3], extended(code[2], (code[2] & 4) != 0 ? 32 : 16));
    case 0x62:  // EVEX, unless it has a mask or a broadcast.
      if ((code[1] & 7) != 1 || (code[3] & 0x17) != 0) return 1;
      return two_byte_map(code[4], extended(code[2], u64{16} << (code[3] >> 5 & 3)));
    default:
      return one_byte_map(code[0], encoding);
  }
}

}  // namespace tcsim::cuda
