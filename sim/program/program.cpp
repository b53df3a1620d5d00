#include "sim/program/program.h"

#include "sim/isa/instruction_set.h"
#include "sim/program/decoder.h"

namespace tcsim::sim {
namespace {

void decode_statement(Linker& linker, const Routine& routine, const ptx::Statement& statement,
                      const std::shared_ptr<std::vector<u32>>& starts,
                      const BuildOptions& options) {
  const auto place = [&] {
    return fmt::format("{}:{}: {:.200}", linker.module().file, statement.line, statement.opcode);
  };
  with_context(place, [&] {
    auto [decode, modifiers] = InstructionSet::get().find(statement.opcode);
    Decoder decoder(linker, routine, statement, std::move(modifiers), options);
    decoder.statement_starts = starts;
    decode(decoder);
    decoder.finish();
  });
}

void decode_routine(Linker& linker, Routine& routine, const BuildOptions& options) {
  static const ptx::Statement final_return{.guard = {}, .opcode = "ret", .operands = {}};
  std::vector<Op>& ops = linker.program().ops;
  linker.begin(routine);
  routine.entry = static_cast<u32>(ops.size());

  const auto starts = std::make_shared<std::vector<u32>>();
  const auto decode = [&](const ptx::Statement& statement) {
    starts->push_back(static_cast<u32>(ops.size()));
    decode_statement(linker, routine, statement, starts, options);
  };
  for (const ptx::Statement& statement : routine.source->statements) decode(statement);
  decode(final_return);

  for (Op& op : std::span(ops).subspan(routine.entry)) {
    if (op.flow == Flow::branch) op.target = (*starts)[op.target];
  }
  routine.end_slot = linker.program().slot_count;
}

}  // namespace

std::string_view Usage::name_of(u64 slot) const {
  for (const std::vector<Item>& items : operands) {
    for (const Item& item : items) {
      if (item.slot != kNoSlot && std::cmp_less(slot - item.slot, ceil_div(item.bits, 32)))
        return item.source->name;
    }
  }
  return "a register";
}

std::unique_ptr<const Program> build_program(const Statics& statics, const ptx::Function& kernel,
                                             Arch arch, const BuildOptions& options) {
  auto program = std::make_unique<Program>();

  program->arch = arch;
  Linker linker(statics, kernel, *program);
  for (Routine& routine : program->routines) decode_routine(linker, routine, options);
  return program;
}

}  // namespace tcsim::sim
