// The SIMD video instructions, as CUDA's __vadd4 and its kin use them: with no lane selectors.
#include "sim/isa/lanewise.h"

namespace tcsim::sim {
namespace {

/// The operation on one element, as a sum of terms that each have a weight of -1, 0 or 1. Weights
/// in place of a choice of functions let one loop vectorise for all of them.
struct VideoOperation {
  s32 least = 0;
  s32 greatest = 0;
  s32 difference = 0;
  s32 halves = 0;
  u32 relations = 0;  ///< Bit 0 adds 1 if a < b, bit 1 if a == b, and bit 2 if a > b.

  s32 operator()(s32 a, s32 b) const {
    const s32 sum = least * std::min(a, b) + greatest * std::max(a, b) + difference * (a - b);
    const u32 relation = static_cast<u32>(a >= b) + static_cast<u32>(a > b);
    return ((sum + (halves & static_cast<s32>(sum >= 0))) >> halves) +
           static_cast<s32>(relations >> relation & 1);
  }
};

const std::map<std::string_view, VideoOperation>& operations() {
  static const std::map<std::string_view, VideoOperation> table{
      {"vadd", {1, 1}},
      {"vsub", {0, 0, 1}},
      {"vavrg", {1, 1, 0, 1}},
      {"vabsdiff", {-1, 1}},
      {"vmin", {1, 0}},
      {"vmax", {0, 1}},
      {"lt", {.relations = 0b001}},
      {"eq", {.relations = 0b010}},
      {"le", {.relations = 0b011}},
      {"gt", {.relations = 0b100}},
      {"ne", {.relations = 0b101}},
      {"ge", {.relations = 0b110}},
  };
  return table;
}

template <int kBits>
void video(Decoder& d) {
  std::string_view mnemonic = d.instruction().mnemonic;
  mnemonic.remove_suffix(1);
  for (std::size_t i = 0; i < d.operand_count(); ++i) {
    if (contains(d.operand(i).name, '.'))
      unsupported("tcsim does not support the selectors of video instructions");
  }
  const bool compares = mnemonic == "vset";
  const VideoOperation operation =
      operations().at(compares ? d.take_one("eq ne lt le gt ge") : mnemonic);
  const bool d_signed = !compares && d.type("u32 s32").is_signed();
  const auto take_sign = [&] { return d.type("u32 s32").is_signed() ? 1 << (kBits - 1) : 0; };
  const s32 a_sign = take_sign();
  const s32 b_sign = take_sign();
  const bool accumulate = d.take("add");
  const bool saturate = !compares && !accumulate && d.take("sat");
  const Clamp clamp(saturate ? kBits : 32, d_signed || !saturate);
  map<u32, u32, u32, u32>(
      d, {kB32, kB32, kB32, kB32},
      [=, least = static_cast<s32>(clamp.least), most = static_cast<s32>(clamp.most),
       adds = accumulate ? ~0U : 0](u32 a, u32 b, u32 sum) {
        constexpr u32 kMask = low_bits(kBits);
        u32 packed = 0;
#pragma GCC unroll 4
        for (int at = 0; at < 32; at += kBits) {
          const auto element = [at](u32 word, s32 sign) {
            return (static_cast<s32>(word >> at & kMask) ^ sign) - sign;
          };
          const s32 value = operation(element(a, a_sign), element(b, b_sign));
          sum += value;
          packed |= (std::min(std::max(value, least), most) & kMask) << at;
        }
        return (sum & adds) | (packed & ~adds);
      });
}

}  // namespace

void add_video_instructions(InstructionSet& set) {
  for (const std::string_view name :
       {"vadd2", "vsub2", "vavrg2", "vabsdiff2", "vmin2", "vmax2", "vset2", "vadd4", "vsub4",
        "vavrg4", "vabsdiff4", "vmin4", "vmax4", "vset4"}) {
    set.add(name, name.ends_with('4') ? video<8> : video<16>);
  }
}

}  // namespace tcsim::sim
