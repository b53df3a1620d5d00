// The commands `dot` and `gemm`.
#include "apps/cli/commands.h"
#include "apps/render/progress.h"
#include "base/array.h"
#include "base/terminal.h"
#include "ref/mma/explain_dot.h"
#include "ref/mma/library_product.h"
#include "ref/number/elements.h"

namespace tcsim::cli {
namespace {

using Product = Array (Instruction::*)(const MatrixOperands&, const MatrixOptions&) const;

std::optional<Array> load_if_named(const Path& path) {
  return path.empty() ? std::nullopt : std::optional(load_npy(path));
}

MatrixOptions options_for(const MatrixFlags& flags, render::Progress& progress) {
  return {flags.threads,
          [](const std::string& message) { io::print(stderr, "warning: {}\n", message); },
          [&](double fraction) { progress.show(fraction); }};
}

Format operand_format(const Array& array, const std::string& named, std::string_view flag) {
  if (!named.empty()) return ref::format_named(named);
  if (const auto format = ref::float_format(array.dtype())) return *format;
  if (const auto format = ref::ml_dtypes_format(array.dtype())) return *format;
  if (array.dtype() == DType::of<s8>()) return Format::s8;
  bad_input("an array of {} does not say what its elements are; name their format with {}",
            name(array.dtype()), flag);
}

int multiply_as_library(const MatrixFlags& flags) {
  if (!flags.c.empty()) bad_input("--c needs an instruction; without one, give a --bias");
  const MatmulOperands operands{load_npy(flags.a), load_npy(flags.b), load_if_named(flags.scale_a),
                                load_if_named(flags.scale_b), load_if_named(flags.bias)};
  const MatmulMode mode{
      operand_format(operands.a, flags.a_type, "--a-type"),
      operand_format(operands.b, flags.b_type.empty() ? flags.a_type : flags.b_type, "--b-type"),
      std::nullopt,
      ref::format_named(flags.scale_type),
      flags.fast_accumulation,
      flags.splits};
  const Arch arch = parse_arch(flags.arch);
  const Format format = flags.out_type.empty() ? ref::LibraryProduct(arch, mode).accumulator()
                                               : ref::format_named(flags.out_type);
  render::Progress progress;
  const MatmulResult result = matmul(arch, operands, mode, format, options_for(flags, progress));
  progress.clear();
  // NumPy has no type for the other formats, so they stay raw bits.
  const char kind = !ref::info(format).is_float() && ref::info(format).is_signed ? 'i'
                    : one_of(format, {Format::f16, Format::f32, Format::f64})    ? 'f'
                                                                                 : 'u';
  Array d({kind, result.d.dtype().size}, result.d.shape());
  std::ranges::copy(result.d.bytes(), d.bytes().begin());
  save_npy(d, flags.out);
  io::print("{}\n", result.instruction);
  return kDone;
}

int compute(const MatrixFlags& flags, Product product) {
  const Instruction instruction(flags.instruction, parse_arch(flags.arch));
  const MatrixOperands operands{load_npy(flags.a), load_npy(flags.b), load_if_named(flags.c),
                                load_if_named(flags.scale_a), load_if_named(flags.scale_b)};
  render::Progress progress;
  const Array d = (instruction.*product)(operands, options_for(flags, progress));
  progress.clear();
  if (flags.explain)
    io::print("{}", ref::explain_dot(ref::parse_variant(flags.instruction), instruction.arch(),
                                     operands, flags.row));
  if (!flags.out.empty()) {
    save_npy(d, flags.out);
    return kDone;
  }
  if (flags.explain) return kDone;
  const Format format = instruction.format(Operand::d);
  for (std::size_t i = 0; i < d.size(); ++i) {
    const u64 bits = element_bits(d, i);
    io::print("{:#0{}x}  {:.{}g}\n", bits, 2 + 2 * d.dtype().size, decode(format, bits),
              format == Format::f64 ? 17 : 10);
  }
  return kDone;
}

}  // namespace

int dot(const MatrixFlags& flags) { return compute(flags, &Instruction::dot); }
int gemm(const MatrixFlags& flags) {
  return flags.instruction.empty() ? multiply_as_library(flags)
                                   : compute(flags, &Instruction::gemm);
}

}  // namespace tcsim::cli
