// The float instructions, which work on whole warps, against their lane-by-lane definitions in
// exact arithmetic. The forms come from the table that the GPU's probes use.
//
// The tests whose names start with DISABLED_ take every input. test_every_input.py runs them in the
// slow suite.
#include <gtest/gtest.h>

#include <cmath>

#include "base/host_vectors.h"
#include "gpu/probes/random.h"
#include "gpu/probes/scalar_forms.h"
#include "ref/number/special_function.h"
#include "sim/machine/float_rules.h"
#include "tcsim/launch.h"

namespace tcsim::sim {
namespace {

using Operands = std::array<u64, 4>;
using ptx::Type;

/// A form's opcode, taken apart.
struct Form {
  explicit Form(const gpu::ScalarForm& form) : code(form.code) {
    const std::size_t start = code.starts_with("and.") ? code.find("; ") + 2 : 0;
    for (const std::string_view word :
         split(std::string_view(code).substr(start, code.find(' ', start) - start), '.'))
      words.emplace_back(word);
    for (const std::string& name : form.types) registers.push_back(ptx::find_type(name).value());
    for (const std::string& word : words) {
      if (const auto type = ptx::find_type(word); type && !(is("cvt") && types.size() == 2))
        types.push_back(*type);
    }
    if (code.find("scaled") != std::string::npos)
      types = {*ptx::find_type(words[words.size() - 2]), *ptx::find_type(words.back())};
  }

  bool is(std::string_view mnemonic) const { return words[0] == mnemonic; }
  bool has(std::string_view word) const { return std::ranges::count(words, word) != 0; }
  Rounding rounding(const std::string& suffix = "") const {
    return has("rz" + suffix)   ? Rounding::toward_zero
           : has("rm" + suffix) ? Rounding::down
           : has("rp" + suffix) ? Rounding::up
                                : Rounding::nearest_even;
  }
  FloatRules rules(Type type) const {
    return {type.format, rounding(), has("ftz"), has("sat"), has("relu")};
  }

  std::string code;
  std::vector<std::string> words;
  std::vector<Type> types;      ///< Those in the opcode.
  std::vector<Type> registers;  ///< Those of the result and the sources.
};

using Definition = std::function<u64(const Operands&)>;

/// Packs `element(i)` for each element of a type.
template <class Element>
Definition by_element(Type type, Element element) {
  return [=](const Operands& in) {
    u64 packed = 0;
    for (int i = 0; i < type.count; ++i) packed |= element(in, i) << i * type.element_bits();
    return packed;
  };
}

u64 element_at(u64 word, Type type, int i) {
  return bit_field(word, i * type.element_bits(), type.element_bits());
}

/// The random fraction that cvt.rs adds to an element, in 16 bits.
u32 dither_of(Type to, u32 random, int element) {
  const int half = to.count == 2 ? element : element / 2;
  u32 bits = random >> 16 * half & 0xffff;
  if (to.is(Format::f16)) return (bits & 0x1fff) << 3;
  if (to.is(Format::e2m1)) bits = (random >> 8 * half & 0xff) | (random >> (8 + 8 * half) & 0xff00);
  if (to.count == 2 || element % 2 == 0) return bits;
  u32 reversed = 0;
  for (int i = 0; i < 16; ++i) reversed |= (bits >> i & 1) << (15 - i);
  return reversed;
}

Definition define_stochastic(const Form& form) {
  const Type to = form.types[0];
  const FloatRules rules{
      .format = to.format, .rounding = Rounding::toward_zero, .relu = form.has("relu")};
  const auto overflow = form.has("satfinite") ? ref::Overflow::saturate : ref::Overflow::infinite;
  return by_element(to, [=](const Operands& in, int i) {
    Real value = ref::unpack(Format::f32, in.at((to.count - 1 - i) % 3));
    if (value.kind == Real::Kind::finite && !value.is_zero()) {
      const int last_place = std::max(ref::leading_exponent(value), rules.info().min_exponent()) -
                             rules.info().fraction_bits;
      const Real amount =
          ref::from_integer(dither_of(to, in.at(to.count == 2 ? 2 : 3), i), last_place - 16);
      value = ref::add(value, value.negative ? -amount : amount, Rounding::toward_zero);
    }
    return rules.out(value, {}, overflow);
  });
}

Definition define_conversion(const Form& form) {
  const Type to = form.types[0];
  const Type from = form.types[1];
  const bool ftz = form.has("ftz");
  const FloatRules source{.format = from.format,
                          .ftz = ftz && from.is(Format::f32) && !to.is(Format::f16)};
  FloatRules rules = form.rules(to);
  rules.ftz = ftz && to.is(Format::f32);
  const auto overflow = form.has("satfinite") ? ref::Overflow::saturate : ref::Overflow::ieee;
  const Rounding to_whole = form.rounding("i");
  const bool is_whole = form.has("rni") || to_whole != Rounding::nearest_even;
  const bool is_scaled = form.code.find("scaled") != std::string::npos;
  const std::size_t last = form.registers.size() - 2;
  return by_element(to, [=](const Operands& in, int i) -> u64 {
    const u64 bits = from.count == to.count ? element_at(in[0], from, i) : in.at(1 - i);
    Real value = from.is_float()    ? source.in(bits)
                 : from.count == 2  ? ref::from_integer(extend(bits, 8, true), -6)  // s2f6
                 : from.is_signed() ? ref::from_integer(extend(bits, from.bits, true))
                                    : ref::from_integer(bits);
    const Real factor =
        ref::unpack(Format::ue8m0, is_scaled ? bit_field(in.at(last), 8 * i, 8) : 127);
    if (!to.is_float() && to.count == 2) {  // s2f6
      value = ref::multiply(ref::divide(value, factor), ref::from_integer(1, 6));
      if (value.is_nan()) return 0x7f;
      return rules.relu && value.negative ? 0 : ref::to_integer(value, to_whole, 8, true) & 0xff;
    }
    if (!to.is_float()) {
      if (value.is_nan() && (from.bits == 64 || to.bits == 64)) return u64{1} << (to.bits - 1);
      return ref::to_integer(value, to_whole, to.bits, to.is_signed());
    }
    if (is_scaled) value = ref::multiply(value, factor);
    if (is_whole) value = ref::round_to_multiple(value, 0, to_whole);
    value.negative &= rules.info().is_signed;
    return rules.out(value, {}, overflow);
  });
}

Definition define_arithmetic(const Form& form) {
  const FloatRules rules = form.rules(form.registers[0]);
  const Rounding mode = rules.rounding;
  using Exact = std::function<Real(const Real&, const Real&, const Real&)>;
  const Exact fused = [mode](auto a, auto b, auto c) {
    return ref::add(ref::multiply(a, b), c, mode);
  };
  const std::map<std::string, Exact> operations{
      {"add", [mode](auto a, auto b, auto) { return ref::add(a, b, mode); }},
      {"sub", [mode](auto a, auto b, auto) { return ref::add(a, -b, mode); }},
      {"mul", [](auto a, auto b, auto) { return ref::multiply(a, b); }},
      {"div", [](auto a, auto b, auto) { return ref::divide(a, b); }},
      {"rcp", [](auto a, auto, auto) { return ref::divide(ref::from_integer(1), a); }},
      {"sqrt", [](auto a, auto, auto) { return ref::square_root(a); }},
      {"neg", [](auto a, auto, auto) { return -a; }},
      {"abs", [](auto a, auto, auto) { return a.negative ? -a : a; }},
      {"fma", fused},
      {"mad", fused}};
  if (!operations.contains(form.words[0])) return nullptr;
  const auto overflow = form.has("satfinite") ? ref::Overflow::saturate : ref::Overflow::ieee;
  return by_element(
      form.registers[0], [rules, overflow, types = form.registers,
                          exact = operations.at(form.words[0])](const Operands& in, int i) {
        std::array<Real, 3> values;
        for (std::size_t k = 1; k < types.size(); ++k) {
          values.at(k - 1) = FloatRules{.format = types[k].format, .ftz = rules.ftz}.in(
              element_at(in.at(k - 1), types[k], i));
        }
        return rules.out(exact(values[0], values[1], values[2]), {}, overflow);
      });
}

/// The forms that give the special-function unit's result with no scaling around it.
Definition define_approximation(const Form& form) {
  using namespace ref::special;
  const Type type = form.types[0];
  if (type.is(Format::f64) || form.is("div") ||
      (type.is(Format::f32) && !form.has("ftz") && !form.is("tanh")))
    return nullptr;
  const auto unit = std::map<std::string, u32 (*)(u32)>{{"rcp", evaluate<Reciprocal>},
                                                        {"sqrt", evaluate<Root>},
                                                        {"rsqrt", evaluate<ReciprocalRoot>},
                                                        {"lg2", evaluate<Log2>},
                                                        {"ex2", evaluate<Exp2>},
                                                        {"sin", evaluate<Wave<false>>},
                                                        {"cos", evaluate<Wave<true>>},
                                                        {"tanh", evaluate<Tanh>}}
                        .at(form.words[0]);
  const bool takes_radians = (form.is("sin") || form.is("cos")) && !form.has("2pi");
  const Real scale = ref::unpack(Format::f32, takes_radians ? 0x3e22'f983 : kOne);
  return by_element(type, [=](const Operands& in, int i) {
    const Real x = ref::multiply(ref::unpack(type.format, element_at(in[0], type, i)), scale);
    const u32 y = unit(ref::pack(Format::f32, x, Rounding::toward_zero));
    return ref::pack(type.format, ref::unpack(Format::f32, y), Rounding::toward_zero,
                     ref::Overflow::infinite);
  });
}

/// Null for a form that has no definition here. The recordings from GPUs cover those.
Definition define(const Form& form) {
  const bool is_one_statement = std::ranges::count(form.code, ';') == 0 || form.has("rs");
  if (!is_one_statement || std::ranges::none_of(form.types, &Type::is_float) || form.has("full") ||
      form.has("rna") || form.has("oob"))
    return nullptr;
  if (form.has("approx")) return define_approximation(form);
  if (form.has("rs")) return define_stochastic(form);
  if (!form.is("cvt")) return define_arithmetic(form);
  // These two only move bits, so they keep a NaN as it is.
  if (form.code == "cvt.f32.f32" || form.code == "cvt.f32.bf16") return nullptr;
  return define_conversion(form);
}

/// Runs a form on each set of operands, of which there is a multiple of 1,024.
std::vector<u64> run_on(const Form& form, std::vector<Operands> inputs) {
  std::string ptx =
      ".version 9.2 .target sm_100a .address_size 64 .entry k(.param .u64 p) { .reg .b32 %i;"
      ".reg .b64 %at; ld.param.u64 %at, [p]; mad.lo.u32 %i, %ctaid.x, 1024, %tid.x;"
      "mad.wide.u32 %at, %i, 32, %at;";
  std::string operands = " %d";
  for (std::size_t i = 0; i < form.registers.size(); ++i) {
    const int bits = form.registers[i].bits;
    ptx += fmt::format(".reg .b{} %{};", form.registers[i].is_float() ? bits : std::max(bits, 16),
                       "dabce"[i]);
    if (i == 0) continue;
    ptx += fmt::format("ld.global.b{} %{}, [%at+{}];", bits, "dabce"[i], 8 * (i - 1));
    operands += fmt::format(", %{}", "dabce"[i]);
  }
  ptx += fmt::format("{}{} st.global.b{} [%at], %d; }}", form.code,
                     form.code.ends_with(';') ? "" : operands + ';', form.registers[0].bits);
  Launch launch{.ptx = ptx,
                .grid = {static_cast<u32>(inputs.size() / 1024), 1, 1},
                .block = {1024, 1, 1},
                .buffers = {{"x", Array({'u', 8}, {4 * inputs.size()})}},
                .args = {Argument::pointer("x")}};
  std::memcpy(launch.buffers[0].data.bytes().data(), inputs.data(),
              sizeof(Operands) * inputs.size());
  const std::vector words =
      run(std::move(launch), {.threads = 1, .check = false}).buffer("x").as<u64>();
  std::vector<u64> results(inputs.size());
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = words[4 * i];
  return results;
}

void compare(const Form& form, const Definition& definition, const std::vector<Operands>& inputs) {
  const Type type = form.registers[0];
  // The payloads that f64 passes on are left to the recordings.
  const bool any_nan =
      type.is_float() && std::ranges::any_of(form.types, [](Type t) { return t.is(Format::f64); });
  const std::vector<u64> results = run_on(form, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const u64 expected = definition(inputs[i]) & low_bits(type.bits);
    const u64 found = results[i] & low_bits(type.bits);
    if (found == expected || (any_nan && ref::info(type.format).is_nan(expected) &&
                              ref::info(type.format).is_nan(found)))
      continue;
    FAIL() << fmt::format("{} of {:#x} gives {:#x}, not {:#x}", form.code,
                          fmt::join(inputs[i], ", "), found, expected);
  }
}

/// Calls `visit` with each form that has a definition. Returns how many there are.
int for_each_form(const std::function<bool(const Form&)>& is_wanted,
                  const std::function<void(const Form&, const Definition&)>& visit) {
  int count = 0;
  for (const gpu::ScalarForm& each : gpu::scalar_forms(ref::chip(Arch::sm_100a).target)) {
    const Form form(each);
    if (const Definition definition = define(form); definition && is_wanted(form)) {
      visit(form, definition);
      ++count;
    }
  }
  return count;
}

TEST(FloatForms, EqualTheirDefinitionsOnEdgeCases) {
  gpu::Random random(1);
  const auto check = [&](const Form& form, const Definition& definition) {
    std::vector<Operands> inputs(2048);
    for (Operands& operands : inputs) {
      for (std::size_t i = 1; i < form.registers.size(); ++i) {
        const Type type = form.registers[i];
        for (int at = 0; at < type.bits; at += type.element_bits()) {
          operands.at(i - 1) |=
              (type.is_float()  ? gpu::draw_edge_float(type.format, random)
               : form.has("rs") ? static_cast<u32>(random.bits())
                                : gpu::draw_edge_integer(type.element_bits(), random))
              << at;
        }
      }
    }
    for_each_host_vectors([&] { compare(form, definition, inputs); });
  };
  EXPECT_GT(for_each_form([](const Form&) { return true; }, check), 700);
}

/// Whether each element of the result comes from one element, which has `least` to `most` bits.
bool is_unary(const Form& form, int least, int most) {
  const Type source = form.registers[1];
  const bool is_pair_of_f32 =
      form.is("cvt") && form.registers.size() == 3 && form.registers[2] == source;
  return (form.registers.size() == 2 || is_pair_of_f32) && source.element_bits() >= least &&
         source.element_bits() <= most;
}

/// Compares a unary form on `count` inputs from `first` on, which are `stride` apart.
void compare_range(const Form& form, const Definition& definition, u64 first, u64 count,
                   u64 stride) {
  const Type source = form.registers[1];
  std::vector<Operands> inputs(count);
  for (u64 bits = first; Operands & operands : inputs) {
    // The second element of a pair runs through the inputs backwards.
    const u64 mask =
        low_bits(source.is_float() ? ref::info(source.format).bits : source.element_bits());
    operands = {((~bits & mask) << source.element_bits() | (bits & mask)) & low_bits(source.bits),
                ~bits & mask};
    bits += stride;
  }
  compare(form, definition, inputs);
}

TEST(FloatForms, WidenEveryByteAsTheirDefinitionsDo) {
  EXPECT_GT(for_each_form([](const Form& form) { return is_unary(form, 1, 8); },
                          [](const Form& form, const Definition& definition) {
                            compare_range(form, definition, 0, 1024, 1);
                          }),
            40);
}

TEST(FloatForms, DISABLED_EqualTheirDefinitionsOnEvery16BitInput) {
  EXPECT_GT(for_each_form([](const Form& form) { return is_unary(form, 16, 16); },
                          [](const Form& form, const Definition& definition) {
                            compare_range(form, definition, 0, 1 << 16, 1);
                          }),
            100);
}

/// Runs a conversion from f32 on every input. Those that differ only in their low 12 bits are a
/// block. Returns three words for each: the first input's result, and the OR and the AND of the
/// others'.
std::vector<u32> summarise_blocks(const Form& form) {
  const int bits = form.registers[0].bits;
  const std::string convert = fmt::format("{} %d, %x{}; cvt.u32.u{} %y, %d;", form.code,
                                          form.registers.size() == 3 ? ", %x" : "", bits);
  std::string steps;
  for (int i = 0; i < 15; ++i)
    steps += "add.u32 %x, %x, 1;" + convert + "or.b32 %any, %any, %y; and.b32 %all, %all, %y;";
  const std::string ptx = fmt::format(
      ".version 9.2 .target sm_100a .address_size 64 .entry k(.param .u64 p) {{"
      ".reg .b32 %x, %y, %any, %all; .reg .b{} %d; .reg .b64 %at; .reg .pred %more;"
      "ld.param.u64 %at, [p]; mad.lo.u32 %x, %ctaid.x, 1024, %tid.x; mad.wide.u32 %at, %x, 12, %at;"
      "shl.b32 %x, %x, 12; {} st.global.b32 [%at], %y; mov.b32 %any, 0; mov.b32 %all, -1;"
      "again: {} and.b32 %y, %x, 4095; setp.ne.u32 %more, %y, 4095; @%more bra again;"
      "st.global.b32 [%at+4], %any; st.global.b32 [%at+8], %all; }}",
      bits, convert, steps);
  Launch launch{.ptx = ptx,
                .grid = {1024, 1, 1},
                .block = {1024, 1, 1},
                .buffers = {{"x", Array({'u', 4}, {3 << 20})}},
                .args = {Argument::pointer("x")}};
  return run(std::move(launch), {.check = false}).buffer("x").as<u32>();
}

/// test_every_input.py holds Hopper's forms to a card's results. The conversions that Hopper lacks
/// keep at most 11 bits, so their definitions change only at or just after a block's first input.
TEST(FloatForms, DISABLED_ConvertAsTheirDefinitionsDoOnEveryF32ThatNoCardRecorded) {
  const std::vector recorded = gpu::scalar_forms(ref::chip(Arch::sm_90a).target);
  const auto is_wanted = [&](const Form& form) {
    return form.is("cvt") && is_unary(form, 32, 32) && form.registers[1].is_float() &&
           std::ranges::count(recorded, form.code, &gpu::ScalarForm::code) == 0;
  };
  const auto check = [](const Form& form, const Definition& definition) {
    const std::vector<u32> found = summarise_blocks(form);
    for (u64 block = 0; block < 1 << 20; ++block) {
      const auto defined = [&](u64 x) { return static_cast<u32>(definition({x, x})); };
      const u32 rest = defined(block << 12 | 1);
      ASSERT_EQ((std::array{found[3 * block], found[3 * block + 1], found[3 * block + 2]}),
                (std::array{defined(block << 12), rest, rest}))
          << fmt::format("{} from {:#x}", form.code, block << 12);
    }
  };
  EXPECT_GE(for_each_form(is_wanted, check), 16);
}

/// All the inputs take a day, so TCSIM_F32_STRIDE may name an odd step between them.
TEST(FloatForms, DISABLED_EqualTheirDefinitionsOnEveryF32Input) {
  const char* const variable = std::getenv("TCSIM_F32_STRIDE");
  const u64 stride = variable == nullptr ? 1 : std::stoull(variable);
  const auto check = [stride](const Form& form, const Definition& definition) {
    constexpr u64 kBatch = 1 << 16;
    for (u64 first = 0; first >> 32 == 0 && !HasFailure(); first += kBatch * stride)
      compare_range(form, definition, first, kBatch, stride);
  };
  EXPECT_GT(
      for_each_form(
          [](const Form& form) { return is_unary(form, 32, 32) && form.registers[1].is_float(); },
          check),
      100);
}

}  // namespace
}  // namespace tcsim::sim
