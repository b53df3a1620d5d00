// The commands `dot` and `gemm`.
#include "apps/cli/commands.h"
#include "apps/render/progress.h"
#include "base/array.h"
#include "base/terminal.h"
#include "ref/mma/explain_dot.h"
#include "tcsim/instruction.h"

namespace tcsim::cli {
namespace {

using Product = Array (Instruction::*)(const MatrixOperands&, const MatrixOptions&) const;

int compute(const MatrixFlags& flags, Product product) {
  const Instruction instruction(flags.instruction, parse_arch(flags.arch));
  const auto load_if_named = [](const Path& path) {
    return path.empty() ? std::nullopt : std::optional(load_npy(path));
  };
  const MatrixOperands operands{load_npy(flags.a), load_npy(flags.b), load_if_named(flags.c),
                                load_if_named(flags.scale_a), load_if_named(flags.scale_b)};
  render::Progress progress;
  const Array d = (instruction.*product)(
      operands, {flags.threads,
                 [](const std::string& message) { io::print(stderr, "warning: {}\n", message); },
                 [&](double fraction) { progress.show(fraction); }});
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
int gemm(const MatrixFlags& flags) { return compute(flags, &Instruction::gemm); }

}  // namespace tcsim::cli
