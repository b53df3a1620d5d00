#include "sim/program/program.h"

#include "sim/isa/instruction_set.h"
#include "sim/program/decoder.h"

namespace tcsim::sim {
namespace {

void decode_statement(Linker& linker, const Routine& routine, const ptx::Statement& statement,
                      const std::shared_ptr<std::vector<u32>>& starts,
                      const ModelEditor& edit_model) {
  const auto place = [&] {
    return fmt::format("{}:{}: {:.200}", linker.module().file, statement.line, statement.opcode);
  };
  with_context(place, [&] {
    auto [decode, modifiers] = InstructionSet::get().find(statement.opcode);
    Decoder decoder(linker, routine, statement, std::move(modifiers), edit_model);
    decoder.statement_starts = starts;
    decode(decoder);
    decoder.finish();
  });
}

void decode_routine(Linker& linker, Routine& routine, const ModelEditor& edit_model) {
  static const ptx::Statement final_return{.guard = {}, .opcode = "ret", .operands = {}};
  std::vector<Op>& ops = linker.program().ops;
  linker.begin(routine);
  routine.entry = static_cast<u32>(ops.size());

  const auto starts = std::make_shared<std::vector<u32>>();
  const auto decode = [&](const ptx::Statement& statement) {
    starts->push_back(static_cast<u32>(ops.size()));
    decode_statement(linker, routine, statement, starts, edit_model);
  };
  for (const ptx::Statement& statement : routine.source->statements) decode(statement);
  decode(final_return);

  for (Op& op : std::span(ops).subspan(routine.entry)) {
    if (op.flow == Flow::branch) op.target = (*starts)[op.target];
  }
  routine.end_slot = linker.program().slot_count;
}

}  // namespace

std::unique_ptr<const Program> build_program(const ptx::Module& module, const ptx::Function& kernel,
                                             Arch arch, const ModelEditor& edit_model) {
  auto program = std::make_unique<Program>();
  program->module = &module;
  program->arch = arch;
  Linker linker(module, kernel, *program);
  for (Routine& routine : program->routines) decode_routine(linker, routine, edit_model);
  return program;
}

}  // namespace tcsim::sim
