// The SIMD video instructions, as CUDA's __vadd4 and its kin use them: with no lane selectors.
#include "sim/isa/lanewise.h"

namespace tcsim::sim {
namespace {

// The operations on one element, in a signed type of twice its width.
constexpr auto kSum = [](auto a, auto b) { return a + b; };
constexpr auto kDifference = [](auto a, auto b) { return a - b; };
constexpr auto kLeast = [](auto a, auto b) { return std::min(a, b); };
constexpr auto kGreatest = [](auto a, auto b) { return std::max(a, b); };
constexpr auto kDistance = [](auto a, auto b) { return std::max(a, b) - std::min(a, b); };
constexpr auto kAverage = []<class T>(T a, T b) {
  const auto sum = static_cast<T>(a + b);
  return static_cast<T>(sum + (sum >= 0 ? 1 : 0)) >> 1;
};

/// What the types and modifiers of an instruction say. A Word holds two elements.
template <class Word>
struct VideoForm {
  using Signed = std::make_signed_t<Word>;
  static constexpr int kBits = 4 * sizeof(Word);
  static constexpr Word kMask = low_bits(kBits);

  template <class Operation>
  TCSIM_INLINED Lanes apply(Operation operation, const Lanes& a, const Lanes& b,
                            const Lanes& c) const {
    constexpr int kWords = sizeof(Lanes) / sizeof(Word);
    std::array<Word, kWords> packed;  // NOLINT(*-member-init)
    std::array<Signed, kWords> sums;  // NOLINT(*-member-init)
    for (int i = 0; i < kWords; ++i) {
      const auto result = [&](int at) {
        const auto element = [&](const Lanes& words, Word sign) {
          return static_cast<Signed>(((element_of<Word>(words, i) >> at & kMask) ^ sign) - sign);
        };
        return static_cast<Signed>(operation(element(a, a_sign), element(b, b_sign)));
      };
      const auto limited = [&](int at) {
        return static_cast<Word>(std::min(std::max(result(at), Signed{least}), Signed{most}));
      };
      packed[i] = limited(kBits) << kBits | (limited(0) & kMask);
      sums[i] = result(kBits) + result(0);
    }
    return lanes_of([&](int lane) {
      const auto word = element_of<s32>(sums, lane);
      const u32 sum = c[lane] + (sizeof(Word) == 4 ? word : (word >> 16) + (word << 16 >> 16));
      return (sum & adds) | (element_of<u32>(packed, lane) & ~adds);
    });
  }

  Word a_sign, b_sign;
  Signed least, most;
  u32 adds;  ///< All ones for .add.
};

template <class Word>
void video(Decoder& d) {
  using Form = VideoForm<Word>;
  using Signed = typename Form::Signed;
  std::string_view mnemonic = d.instruction().mnemonic;
  mnemonic.remove_suffix(1);
  for (std::size_t i = 0; i < d.operand_count(); ++i) {
    if (contains(d.operand(i).name, '.'))
      unsupported("tcsim does not support the selectors of video instructions");
  }
  const bool compares = mnemonic == "vset";
  const std::string_view relation = compares ? d.take_one("eq ne lt le gt ge") : "";
  const bool d_signed = !compares && d.type("u32 s32").is_signed();
  const auto take_sign = [&]() -> Word {
    return d.type("u32 s32").is_signed() ? 1 << (Form::kBits - 1) : 0;
  };
  const Word a_sign = take_sign();
  const Word b_sign = take_sign();
  const bool accumulate = d.take("add");
  const bool saturate = !compares && !accumulate && d.take("sat");
  const Clamp clamp(saturate ? Form::kBits : 2 * Form::kBits, d_signed || !saturate);
  const Form form{a_sign, b_sign, static_cast<Signed>(clamp.least), static_cast<Signed>(clamp.most),
                  accumulate ? ~0U : 0};
  const std::array in{d.source(1, kB32), d.source(2, kB32), d.source(3, kB32)};
  const auto emit = [&](auto operation) {
    map_warps(d, d.destination(0, kB32), in,
              [form, operation](auto, const Lanes& a, const Lanes& b, const Lanes& c)
                  TCSIM_INLINED { return form.apply(operation, a, b, c); });
  };
  if (mnemonic == "vadd") return emit(kSum);
  if (mnemonic == "vsub") return emit(kDifference);
  if (mnemonic == "vavrg") return emit(kAverage);
  if (mnemonic == "vabsdiff") return emit(kDistance);
  if (mnemonic == "vmin") return emit(kLeast);
  if (mnemonic == "vmax") return emit(kGreatest);
  const auto is = [&](std::initializer_list<std::string_view> names) -> Word {
    return one_of(relation, names);
  };
  emit([less = is({"ne", "lt", "le"}), equal = is({"eq", "le", "ge"}),
        greater = is({"ne", "gt", "ge"})](Signed a, Signed b) {
    return choose(a < b, less, choose(a > b, greater, equal));
  });
}

}  // namespace

void add_video_instructions(InstructionSet& set) {
  for (const std::string_view name :
       {"vadd2", "vsub2", "vavrg2", "vabsdiff2", "vmin2", "vmax2", "vset2", "vadd4", "vsub4",
        "vavrg4", "vabsdiff4", "vmin4", "vmax4", "vset4"}) {
    set.add(name, name.ends_with('4') ? video<u16> : video<u32>);
  }
}

}  // namespace tcsim::sim
