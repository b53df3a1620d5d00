#include "sim/isa/build_program.h"

#include "ref/catalogue/variant.h"
#include "sim/ir/passes.h"
#include "sim/isa/decoder.h"
#include "sim/isa/instruction_set.h"
#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

Body decode_statement(BuildContext& context, const ir::Function& function,
                      const ptx::Statement& statement, ir::Instruction& instruction) try {
  InstructionSet::Match match = InstructionSet::get().find(statement.opcode);
  instruction.operation = match.definition.operation;
  instruction.mnemonic = match.mnemonic;
  Decoder decoder(context, function, statement, std::move(match.modifiers), instruction);
  match.definition.decode(decoder);
  return std::move(decoder).finish();
} catch (const ptx::UndeclaredName&) {
  throw;
} catch (const InputError& error) {
  context.linker.module().refuse_if_newer(error);
  throw;
}

/// Fills in the function's instructions, and returns the body of each.
std::vector<Body> decode_function(BuildContext& context, ir::Function& function) {
  static const ptx::Statement final_return{.guard = {}, .opcode = "ret", .operands = {}};
  const std::vector<ptx::Statement>& statements = function.source->statements;
  function.instructions.resize(statements.size() + 1);
  std::vector<Body> bodies;
  bodies.reserve(function.instructions.size());
  for (ir::Instruction& instruction : function.instructions) {
    const ptx::Statement& statement =
        bodies.size() < statements.size() ? statements[bodies.size()] : final_return;
    const auto where = [&] {
      return fmt::format("{}:{}: {:.200}", context.linker.module().file, statement.line,
                         statement.opcode);
    };
    bodies.push_back(with_context(
        where, [&] { return decode_statement(context, function, statement, instruction); }));
  }
  return bodies;
}

void tell_listener(Body& prologue) {
  prologue.emit([](Warp& warp, LaneMask lanes) {
    if (Listener* listener = warp.cluster().listener())
      listener->on_step({warp, warp.actor(lanes)});
  });
}

void count_tiles(Body& prologue) {
  prologue
      .emit([](Warp& warp, LaneMask lanes) {
        const Op* op = warp.actor(lanes).op;
        const auto [last, earlier] = std::exchange(warp.last_tile, {op, lanes});
        Program::Exercised& exercised = warp.program().exercised;
        (last == op && (earlier & lanes) != 0 ? exercised.a_second_tile : exercised.a_tile) = true;
      })
      .guard = kNoSlot;
}

/// Makes an instruction wait for the asynchronous operations that own its registers, as ptxas does
/// for a wgmma's accumulators and the chip for a tcgen05.ld's results.
void wait_for_async_registers(Body& prologue, const Program& program) {
  std::vector<Slot> read;
  std::vector<Slot> written;
  ir::AsyncRole role = ir::AsyncRole::factor;
  for (const ir::Operand& operand : prologue.instruction().operands) {
    const auto found = program.async_registers.find(operand.slot);
    if (operand.in_flight || found == program.async_registers.end()) continue;
    (operand.is_written() ? written : read).push_back(operand.slot);
    role = std::max(role, found->second.role);
  }
  if (read.empty() && written.empty()) return;
  if (role == ir::AsyncRole::loaded) {
    prologue.emit([](Warp& warp, LaneMask) {
      if (std::exchange(warp.async.has_unused_loads, false))
        warp.async.wait_for_all(AsyncUnit::tensor_load, kAllLanes);
    });
    return;
  }
  prologue.emit([read, written, role](Warp& warp, LaneMask lanes) {
    if (Listener* listener = warp.cluster().listener())
      listener->on_registers({warp.actor(lanes), read, written});
    if (role == ir::AsyncRole::accumulator) warp.async.complete_all(AsyncUnit::product);
  });
}

/// Whether a wgmma's scale-d is false, so that it only writes its accumulators.
bool discards_accumulators(const Warp& warp, const ir::Instruction& instruction) {
  if (instruction.operation != Operation::wgmma) return false;
  const bool is_sparse = std::get<const ref::Variant*>(instruction.form)->is_sparse();
  const ir::Operand& scale = instruction.operand(is_sparse ? 5 : 3)[0];
  return ((scale.is_register() ? warp[scale.slot][0] : scale.value) == 0) != scale.negated;
}

/// Gives zeros to the operands that nothing has written, or the poison of a replay that asks
/// whether their values matter.
void check_unset_operands(Body& prologue) {
  prologue.emit([&instruction = prologue.instruction()](Warp& warp, LaneMask lanes) {
    for (const ir::Operand* operand : instruction.unset_operands) {
      const Lanes& values = warp[operand->slot];
      LaneMask unset = 0;
      for (int lane = 0; lane < kWarpSize; ++lane)
        unset |= kLaneBits[lane] & (values[lane] == ir::kUnsetWord ? ~0U : 0U);
      if ((unset &= lanes) == 0) continue;
      std::optional<std::byte> poison;
      if (warp.checks() && !(operand->is_written() && discards_accumulators(warp, instruction))) {
        poison = warp.cluster().undefined_reads.note(warp.actor(unset), [&] {
          return make_finding(
              "uninitialized/register",
              fmt::format("a result depends on the register {}, which was never written",
                          operand->name),
              {site_of(warp.actor(unset))});
        });
      }
      const u32 word = std::to_integer<u32>(poison.value_or(std::byte{0})) * 0x0101'0101;
      for (int i = 0; i < operand->words(); ++i) fill_lanes(warp[operand->slot + i], word, unset);
    }
  });
}

/// Appends the ops of each instruction to the program, and points the branches at them.
void bind_function(BuildContext& context, ir::Function& function, std::vector<Body> bodies) {
  Program& program = context.program;
  std::vector<u32>& first_ops = program.first_ops.emplace_back();
  for (std::size_t i = 0; i < bodies.size(); ++i) {
    first_ops.push_back(static_cast<u32>(program.ops.size()));
    Body prologue(context, function.instructions[i]);
    if (function.instructions[i].begins_tile) count_tiles(prologue);
    if (context.options.observed) tell_listener(prologue);
    if (!program.async_registers.empty()) wait_for_async_registers(prologue, program);
    if (!function.instructions[i].unset_operands.empty()) check_unset_operands(prologue);
    std::move(prologue).bind();
    std::move(bodies[i]).bind();
  }
  for (Op& op : std::span(program.ops).subspan(first_ops.front())) {
    if (op.flow == Flow::branch) op.target = first_ops[op.instruction->targets[0]];
  }
}

}  // namespace

std::unique_ptr<const Program> build_program(const ir::StaticAddresses& statics,
                                             const ptx::Function& kernel, Arch arch,
                                             const BuildOptions& options) {
  auto program = std::make_unique<Program>();
  program->arch = arch;
  program->is_observed = options.observed;
  ir::Linker linker(statics, kernel, *program);
  BuildContext context(*program, linker, options);
  for (ir::Function& function : program->functions) {
    linker.lay_out_frame(function);
    std::vector<Body> bodies = decode_function(context, function);
    ir::find_basic_blocks(function);
    ir::find_constant_registers(function, *program);
    ir::find_unset_registers(function, *program);
    ir::find_used_results(function, *program);
    ir::find_repeated_bases(function);
    ir::find_async_registers(function, *program);
    ir::find_accessed_variables(function, *program);
    ir::find_volatile_payloads(function, *program);
    ir::find_tile_loops(function);
    if (program->module->fuses) ir::fuse_products(function, *program);
    bind_function(context, function, std::move(bodies));
    function.end_slot = program->slot_count;
  }
  ir::allocate_registers(*program, !options.observed);
  link_ops(*program);
  program->can_release = program->has([](const ir::Instruction& each) {
    return ir::releases(each.memory.order) &&
           one_of(each.operation,
                  {Operation::fence, Operation::store, Operation::atomic, Operation::reduction});
  });
  program->has_narrow_scopes = program->has([](const ir::Instruction& each) {
    return each.memory.order != Ordering::weak && each.memory.scope < Scope::gpu &&
           (each.operation == Operation::fence ||
            (ir::is_load_or_store(each.operation) &&
             one_of(each.memory.space, {Space::global, Space::generic})));
  });
  return program;
}

}  // namespace tcsim::sim
