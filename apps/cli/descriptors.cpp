// The command `desc`: matrix and instruction descriptors, from bits to fields and back.
#include <fmt/format.h>

#include "apps/cli/commands.h"
#include "base/terminal.h"
#include "ref/catalogue/catalogue.h"
#include "ref/chart/descriptor_fit.h"
#include "ref/mma/instruction_descriptor.h"

namespace tcsim::cli {
namespace {

using ref::MatrixDescriptor;

bool is_for_tcgen05(Arch arch) {
  if (arch != Arch::sm_90a && !ref::kDatacenterBlackwell.includes(ref::chip(arch).target))
    bad_input("{} has no descriptors; sm_90a to sm_110a do", name(arch));
  return arch != Arch::sm_90a;
}

/// Runs `body`, and returns the message of the InputError that it throws, if any.
template <class Body>
std::optional<std::string> error_from(Body body) try {
  body();
  return std::nullopt;
} catch (const InputError& error) {
  return error.what();
}

MatrixDescriptor fields_of(const DescriptorFlags& flags, int bits, Arch arch) {
  const ref::Swizzle swizzle{std::max(16U, flags.swizzle),
                             flags.major == "mn" && bits == 32 && flags.swizzle == 128 ? 32U : 16U};
  MatrixDescriptor fields{flags.start, flags.leading, flags.stride, flags.base_offset, swizzle};
  if (!flags.box.empty()) {
    fields = ref::descriptor_for_box(flags.start, flags.box[0] * bits / 8, flags.box[1], swizzle,
                                     flags.major == "mn");
    io::print("For a box of {} rows of {} bytes; a further box follows right after it.\n",
              flags.box[1], flags.box[0] * bits / 8);
  }
  for (const auto& [name, bytes] :
       {std::pair("start", fields.start), {"LBO", fields.leading}, {"SBO", fields.stride}}) {
    const int most_bits = arch == Arch::sm_107a && std::string_view(name) != "SBO" ? 19 : 18;
    if (bytes % 16 != 0 || bytes >> most_bits != 0)
      bad_input("the {} is {} bytes, but must be a multiple of 16 below 2^{}", name, bytes,
                most_bits);
  }
  return fields;
}

void print_addresses(const MatrixDescriptor& fields, const DescriptorFlags& flags, int bits) {
  const ref::SharedOperand operand{fields, flags.major == "mn", bits};
  const int chunk = operand.per_chunk;
  const int atom = static_cast<int>(fields.swizzle.span) * 8 / bits;
  using Cells = std::vector<std::pair<int, int>>;
  io::print("As {}-major {}, with B[k,n] where A[n,k] is:\n", operand.mn_major ? "MN" : "K",
            flags.type);
  for (const auto& [line, k] :
       operand.mn_major ? Cells{{0, 0}, {0, 1}, {0, 8}, {chunk, 0}, {std::max(atom, 2 * chunk), 0}}
                        : Cells{{0, 0}, {1, 0}, {8, 0}, {0, chunk}}) {
    io::print("  A[{},{}] at {:#x}\n", line, k, operand.bit_address(line, k) / 8);
  }
}

/// Throws an InputError unless some instruction of the chip reads such an operand.
void check_operand(Format format, bool mn_major, Arch arch) {
  const bool tcgen05 = is_for_tcgen05(arch);
  const std::vector<ref::Variant> all =
      ref::variants(tcgen05 ? ref::Unit::tcgen05 : ref::Unit::wgmma, ref::chip(arch).target);
  if (std::ranges::find(all, format == Format::f32 ? Format::tf32 : format, &ref::Variant::a) ==
      all.end())
    bad_input("{} on {} has no {} operand", tcgen05 ? "tcgen05.mma" : "wgmma", name(arch),
              name(format));
  if (mn_major && !tcgen05 && bit_width(format) != 16)
    bad_input("wgmma can read only f16 and bf16 as MN-major, so {} must be K-major", name(format));
}

int matrix_descriptor(const DescriptorFlags& flags) {
  const Arch arch = parse_arch(flags.arch);
  const bool tcgen05 = is_for_tcgen05(arch);
  const auto format = ref::find_format(flags.type);
  if (!format) bad_input("'{}' is not an operand type, such as f16 or e4m3", flags.type);
  const bool mn_major = flags.major == "mn";
  check_operand(*format, mn_major, arch);
  const int bits = bit_width(*format) == 6 ? 8 : bit_width(*format);
  const u64 word = flags.value ? *flags.value
                   : tcgen05   ? fields_of(flags, bits, arch).to_tcgen05()
                               : fields_of(flags, bits, arch).to_wgmma();
  const auto fault = error_from([&] {
    const MatrixDescriptor decoded = MatrixDescriptor::from_tcgen05(word, arch);
    if (tcgen05) ref::check_tcgen05_operand(decoded, mn_major, bit_width(*format), arch);
  });
  if (tcgen05 && fault && !flags.value)
    bad_input("no descriptor can describe this operand: {}", *fault);
  const MatrixDescriptor fields = tcgen05 && !fault ? MatrixDescriptor::from_tcgen05(word, arch)
                                                    : MatrixDescriptor::from_wgmma(word);
  io::print("{:#018x}: {}\n", word, describe(fields));
  print_addresses(fields, flags, bits);
  if (const u32 line = (fields.start >> 7) - fields.base_offset;
      line % (fields.swizzle.span / 16) != 0) {
    io::print(
        "note: the start is {} lines of 128 bytes into the swizzle's pattern, which follows the "
        "absolute address as TMA's does\n",
        line % (fields.swizzle.span / 16));
  }
  if (const u64 ignored = word ^ fields.to_wgmma(); !tcgen05 && ignored != 0)
    io::print("note: wgmma ignores the bits {:#x}\n", ignored);
  if (fault) {
    const bool is_wgmmas = word == fields.to_wgmma();
    io::print("Not valid for tcgen05: {}.{}\n", *fault,
              is_wgmmas ? fmt::format(" There it is {:#018x}.", fields.to_tcgen05()) : "");
  }
  return tcgen05 && fault ? kFailed : kDone;
}

/// Parses a tcgen05.mma opcode. If it lacks a shape and types, placeholders are appended, because
/// the descriptor's bits will supply the real ones.
ref::Variant form_of(const std::string& opcode) {
  const std::vector<std::string_view> words = split(opcode, '.');
  if (std::ranges::any_of(words,
                          [](std::string_view word) { return ref::parse_shape(word).has_value(); }))
    return ref::parse_variant(opcode);
  const int k =
      (opcode.find("mxf4") == std::string::npos ? 32 : 64) * (contains(words, "sp") ? 2 : 1);
  return ref::parse_variant(fmt::format("{}.m128n8k{}.f32.f16.f16{}", opcode, k,
                                        contains(words, "block_scale") ? ".ue8m0" : ""));
}

int instruction_descriptor(const DescriptorFlags& flags) {
  const Arch arch = parse_arch(flags.arch);
  const ref::Target target = ref::chip(arch).target;
  if (!is_for_tcgen05(arch) || !flags.instruction.starts_with("tcgen05.mma"))
    bad_input("only tcgen05.mma, on sm_100a to sm_110a, has an instruction descriptor");
  if (flags.value.value_or(0) >> 32 != 0) bad_input("an instruction descriptor has 32 bits");
  const ref::Variant form =
      flags.value ? form_of(flags.instruction) : ref::find_variant(flags.instruction, target);
  const ref::InstructionDescriptor wanted{form,
                                          contains(flags.negate, 'a'),
                                          contains(flags.negate, 'b'),
                                          contains(flags.transpose, 'a'),
                                          contains(flags.transpose, 'b'),
                                          flags.selector,
                                          flags.scale_ids[0],
                                          flags.scale_ids[1]};
  const auto word = static_cast<u32>(flags.value ? *flags.value : wanted.encode());
  ref::InstructionDescriptor out;
  if (const auto fault =
          error_from([&] { out = ref::InstructionDescriptor::decode(word, form, target); })) {
    if (!flags.value) bad_input("no instruction descriptor can say this: {}", *fault);
    io::print("{:#010x} is not valid: {}\n", word, *fault);
    return kFailed;
  }
  io::print("{:#010x}: {}\n", word, spelling(out.variant));
  const auto print_operand = [&](char name, bool transposed, bool negated, int scale_id) {
    io::print("  {}: {}-major{}{}\n", name, transposed ? "MN" : "K", negated ? ", negated" : "",
              form.scaling.count != 0 ? fmt::format(", scale id {}", scale_id) : "");
  };
  print_operand('A', out.transpose_a, out.negate_a, out.scale_a_id);
  print_operand('B', out.transpose_b, out.negate_b, out.scale_b_id);
  if (out.scales_a_by_lane) io::print("  A's scales have the 128-lane layout\n");
  if (out.variant.unpaired_fp4) io::print("  sparsity version 1: two of each four elements\n");
  if (form.is_sparse()) io::print("  sparsity selector {}\n", out.selector);
  if (form.weight_stationary) io::print("  B may shift by {} columns\n", out.most_shift);
  return kDone;
}

}  // namespace

int desc(const DescriptorFlags& flags) {
  return flags.instruction.empty() ? matrix_descriptor(flags) : instruction_descriptor(flags);
}

}  // namespace tcsim::cli
