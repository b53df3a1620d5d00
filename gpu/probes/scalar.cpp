// Probes of the scalar instructions: each lane runs one form on inputs of its own.
#include "gpu/probes/float_programs.h"
#include "gpu/probes/probe.h"
#include "gpu/probes/scalar_forms.h"
#include "ref/number/real.h"
#include "sim/ptx/type.h"

namespace tcsim::gpu {
namespace {

using ptx::Type;

constexpr std::string_view kRegisters = "dabce";

/// Draws a float that forms an edge case with the earlier operands, such as their exact
/// cancellation.
u64 related_float(Format format, std::span<const u64> earlier, Random& random) {
  using ref::Real;
  const ref::FormatInfo& info = ref::info(format);
  const Real a = ref::unpack(format, earlier[0]);
  const Real b = ref::unpack(format, earlier.back());
  const Real least_normal = ref::from_integer(1, info.min_exponent());
  const Real value =
      earlier.size() > 1
          ? -ref::multiply(a, b)
          : random.pick({a, -a, ref::divide(least_normal, a), ref::divide(a, least_normal),
                         ref::multiply(a, ref::from_integer(1, -info.fraction_bits - 1))});
  return (ref::pack(format, value, ref::Rounding::nearest_even) + random.pick({0, 0, 1, -1})) &
         low_bits(info.bits);
}

void fill_lane(const std::vector<Type>& types, Random& random, std::span<u64> values) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    const Type type = types[i];
    const int bits = type.element_bits();
    const bool related =
        i > 0 && type.bits == types[0].bits && type.format == types[0].format && random.percent(30);
    for (int at = 0; at < type.bits; at += bits) {
      std::vector<u64> earlier;
      for (const u64 value : values.first(i)) earlier.push_back(bit_field(value, at, bits));
      const u64 element = type.is_predicate() ? random.below(2)
                          : !type.is_float()
                              ? related ? earlier[0] : draw_edge_integer(bits, random)
                          : related ? related_float(type.format, earlier, random)
                                    : draw_edge_float(type.format, random);
      values[i] |= element << at;
    }
  }
}

/// Integers of 8 bits live in registers of 16.
int register_bits(Type type) { return type.is_float() ? type.bits : std::max(type.bits, 16); }

void declare(ProbeWriter& ptx, char name, Type type) {
  ptx.line(".reg .{} %{};", type.is_predicate() ? "pred" : fmt::format("b{}", register_bits(type)),
           name);
}

Term term(std::string buffer, std::size_t word, Type type, std::string label) {
  return {std::move(buffer), 64 * word, 64,
          type.is_float() && type.count == 1 ? std::optional(type.format) : std::nullopt,
          std::move(label)};
}

Probe::Kernel build(const ScalarForm& form, Arch arch, u32 count = 1) {
  std::vector<Type> inputs;
  for (const std::string& type : form.types) inputs.push_back(ptx::find_type(type).value());
  const Type result = inputs.front();
  inputs.erase(inputs.begin());

  ProbeWriter ptx(arch,
                  {{"in", {'u', 8}, {kWarpSize, inputs.size()}}, {"d", {'u', 8}, {kWarpSize, 2}}});
  if (!form.version.empty()) ptx.require_version(form.version);
  ptx.line(".reg .b64 %g; .reg .b32 %s; .reg .pred %p;");
  ptx.line("mad.wide.u32 %g, %t, 16, %d_at; add.u64 %g, %g, 8; mad.lo.u32 %s, %t, 8, %smem;");
  ptx.line("mad.wide.u32 %at, %t, {}, %in_at;", 8 * inputs.size());
  declare(ptx, 'd', result);
  std::string operands = " %d";
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const char name = kRegisters[i + 1];
    declare(ptx, name, inputs[i]);
    if (inputs[i].is_predicate()) {
      ptx.line("ld.global.b32 %x, [%at+{}]; setp.ne.b32 %{}, %x, 0;", 8 * i, name);
    } else {
      ptx.line("ld.global.b{} %{}, [%at+{}];", register_bits(inputs[i]), name, 8 * i);
    }
    operands += fmt::format(", %{}", name);
  }
  const std::string code = form.code + (form.code.ends_with(';') ? "" : operands + ';');
  if (count == 1) {
    ptx.line("{}", code);
  } else {
    constexpr u32 kUnrolled = 64;
    ptx.line(".reg .b32 %count; .reg .pred %repeats; mov.b32 %count, 0; AGAIN:");
    for (u32 i = 0; i < kUnrolled; ++i) ptx.line("{}", code);
    ptx.line("add.u32 %count, %count, {}; setp.lt.u32 %repeats, %count, {}; @%repeats bra AGAIN;",
             kUnrolled, count);
  }
  if (result.is_predicate()) {
    ptx.line("selp.b32 %x, 1, 0, %d; st.global.b32 [%g+-8], %x;");
  } else {
    ptx.line("st.global.b{} [%g+-8], %d;", register_bits(result));
  }

  Probe::Kernel kernel = ptx.finish([inputs](Random& random, const CaseBytes& bytes) {
    std::vector<u64> values(kWarpSize * inputs.size());
    for (std::size_t at = 0; at < values.size(); at += inputs.size())
      fill_lane(inputs, random, std::span(values).subspan(at, inputs.size()));
    std::memcpy(bytes[0].data(), values.data(), bytes[0].size());
  });
  kernel.shared_bytes = 8 * kWarpSize;
  for (std::size_t lane = 0; lane < kWarpSize; ++lane) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      kernel.inputs.push_back(term("in", lane * inputs.size() + i, inputs[i],
                                   fmt::format("%{} (lane {})", kRegisters[i + 1], lane)));
    }
    kernel.outputs.push_back(term("d", 2 * lane, result, fmt::format("%d (lane {})", lane)));
    if (form.code.find("%g") != std::string::npos)
      kernel.outputs.push_back(
          term("d", 2 * lane + 1, result, fmt::format("[%g] (lane {})", lane)));
  }
  return kernel;
}

}  // namespace

Launch repeat_scalar_form(const ScalarForm& form, Arch arch, u32 count) {
  Probe::Kernel kernel = build(form, arch, count);
  kernel.fill = [&](Random& random, const CaseBytes& bytes) {
    for (std::size_t i = 0; i < bytes[0].size() / sizeof(u64); ++i) {
      const Type type = ptx::find_type(form.types[1 + i % (form.types.size() - 1)]).value();
      for (int at = 0; at < type.bits; at += type.element_bits()) {
        const int value = random.between(1, 1000);
        write_bits(bytes[0], 64 * i + at, type.element_bits(),
                   type.is_float() ? encode(type.format, value / 300.0) : value);
      }
    }
  };
  return make_launch({form.code, form.code, {}}, kernel, arch, 0, 0, 1);
}

std::vector<Probe> scalar_probes(Arch arch) {
  std::vector<Probe> probes;
  for (const ScalarForm& form : scalar_forms(ref::chip(arch).target)) {
    // min and max take two operands or three.
    const bool three =
        form.types.size() == 4 && (form.code.starts_with("min") || form.code.starts_with("max"));
    probes.push_back(
        {form.code + (three ? " of three" : ""), form.code, [=] { return build(form, arch); }});
  }
  constexpr u64 kFloatPrograms = 200;
  for (u64 number = 0; number < kFloatPrograms; ++number) {
    probes.push_back({fmt::format("float program {}", number), "float programs",
                      [=] { return build(float_program(number), arch); }});
  }
  return probes;
}

}  // namespace tcsim::gpu
