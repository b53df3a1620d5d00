// ptxas turns a mul and an add that have no rounding modifier into one fma, which rounds once. It
// fuses a product if every use of it is such a sum in the product's own basic block, looking
// through copies and negations. A product with a constant or a parameter as a factor is fused in
// other blocks too. Of two products in one sum, it fuses the one with fewer uses.
#include <deque>

#include "sim/ir/passes.h"

namespace tcsim::ir {
namespace {

enum class Part { other, product, sum, copy, negation };

Part part_of(const Instruction& in) {
  const bool is_plain = !in.is_guarded() && in.operands.size() == in.operand_count;
  if (in.operation == Operation::move) return is_plain ? Part::copy : Part::other;
  if (in.types.size() != 1 || !in.types[0].is_float()) return Part::other;
  // Packed f32 is fused even where its rounding is written out.
  const bool is_packed_f32 = in.types[0].is(Format::f32) && in.types[0].count == 2;
  if (in.rounding && !is_packed_f32) return Part::other;
  if (one_of(in.operation, {Operation::add, Operation::subtract})) return Part::sum;
  if (is_plain && !in.saturates && one_of(in.operation, {Operation::multiply, Operation::divide}))
    return Part::product;
  return is_plain && in.operation == Operation::negate ? Part::negation : Part::other;
}

bool have_same_arithmetic(const Instruction& a, const Instruction& b) {
  constexpr auto kDefault = ref::Rounding::nearest_even;
  return a.types == b.types && a.flushes == b.flushes &&
         a.rounding.value_or(kDefault) == b.rounding.value_or(kDefault);
}

/// Whether ptxas builds an instruction from code with a branch, which splits its basic block.
bool splits_block(const Instruction& in) {
  if (in.operation == Operation::fence) return true;
  if (!one_of(in.mnemonic, {"div", "rem", "rcp", "sqrt", "rsqrt"})) return false;
  return in.rounding || (in.types[0].bits == 64 && !in.flushes);
}

/// A guarded instruction may leave its destination as it was, which counts as reading it.
template <class Visit>
void for_each_use(const Instruction& instruction, Visit visit) {
  instruction.for_each_read(visit);
  if (instruction.is_guarded()) instruction.for_each_write(visit);
}

/// The function's basic blocks as ptxas has them: split where it expands an instruction, and joined
/// where one can only follow the other. Each is a range of instructions.
std::vector<std::span<Instruction>> blocks_of_ptxas(Function& function) {
  std::vector<int> entries(function.blocks.size());
  for (const BasicBlock& block : function.blocks) {
    for (const u32 next : block.successors) ++entries[next];
  }
  std::vector<std::span<Instruction>> blocks;
  Instruction* first = function.instructions.data();
  for (u32 number = 0; const BasicBlock& block : function.blocks) {
    const bool runs_on = block.successors == std::vector{++number} && entries[number] == 1 &&
                         !one_of(function.instructions[block.end - 1].operation,
                                 {Operation::call, Operation::exit, Operation::control});
    for (u32 i = block.first; i < block.end; ++i) {
      if (!splits_block(function.instructions[i]) && (runs_on || i + 1 < block.end)) continue;
      blocks.emplace_back(first, &function.instructions[i] + 1);
      first = &function.instructions[i] + 1;
    }
  }
  return blocks;
}

/// How a function uses one register.
struct Usage {
  int writes = 0;
  bool is_exposed = false;     ///< Some block reads it before it writes it.
  bool is_read_early = false;  ///< It is read above its first write, as in a loop.
  bool is_parameter = false;   ///< It is loaded from one of the kernel's parameters.
  const Instruction* written_in = nullptr;
};

class Fuser {
 public:
  explicit Fuser(Kernel& kernel) : kernel_(kernel) {}

  void run(Function& function) {
    const std::vector<std::span<Instruction>> blocks = blocks_of_ptxas(function);
    for (const std::span<Instruction> block : blocks) note_usage(block, function.source->is_kernel);
    for (const std::span<Instruction> block : blocks) {
      for (Instruction& instruction : block) visit(instruction);
      for (const auto& [slot, term] : std::exchange(held_, {})) {
        const Usage& usage = usages_[slot];
        if (term.product->has_fixed_factor && usage.writes == 1 && !usage.is_read_early) {
          carried_.emplace(slot, term);
        } else {
          term.product->is_rounded |= usage.is_exposed;
        }
      }
    }
    for (const auto& [sum, terms] : sums_) {
      if (terms.size() == 2 && !terms[0].product->is_rounded && !terms[1].product->is_rounded)
        terms[terms[1].product->uses < terms[0].product->uses ? 0 : 1].product->is_rounded = true;
    }
    for (const auto& [sum, terms] : sums_) {
      for (const Term& term : terms) fuse(*sum, term);
    }
  }

 private:
  struct Product {
    Instruction* instruction = nullptr;
    bool has_fixed_factor = false;
    int uses = 0;
    bool is_rounded = false;  ///< Some use of the product cannot be fused, so none is.
  };
  struct Term {
    Product* product = nullptr;
    bool negated = false;
    u32 position = 0;
  };

  void note_usage(std::span<const Instruction> block, bool is_kernel) {
    for (const Instruction& instruction : block) {
      for_each_use(instruction, [&](const Operand& use) {
        Usage& usage = usages_[use.slot];
        usage.is_exposed |= usage.written_in != block.data();
        usage.is_read_early |= usage.writes == 0;
      });
      instruction.for_each_write([&](const Operand& to) {
        Usage& usage = usages_[to.slot];
        ++usage.writes;
        usage.written_in = block.data();
        usage.is_parameter = is_kernel && instruction.operation == Operation::load &&
                             instruction.memory.space == Space::param &&
                             !instruction.operands.back().is_register();
      });
    }
  }

  bool is_fixed(const Operand& factor) {
    return factor.is_literal || kernel_.constant_registers.contains(factor.slot) ||
           (usages_[factor.slot].is_parameter && usages_[factor.slot].writes == 1);
  }

  const Term* term_in(Slot slot) const {
    for (const auto* terms : {&held_, &carried_}) {
      if (const auto found = terms->find(slot); found != terms->end()) return &found->second;
    }
    return nullptr;
  }

  void visit(Instruction& instruction) {
    const Part part = part_of(instruction);
    std::optional<Term> result;
    std::vector<Term> terms;
    for_each_use(instruction, [&](const Operand& use) {
      instruction.may_fuse |= part == Part::sum && ever_held_.contains(use.slot);
      const Term* const found = term_in(use.slot);
      if (found == nullptr) return;
      const Term& term = *found;
      const bool alike = have_same_arithmetic(instruction, *term.product->instruction);
      if (part == Part::copy || (part == Part::negation && alike)) {
        result = {term.product, term.negated != (part == Part::negation)};
      } else if (part == Part::sum && alike && use.is_read()) {
        terms.push_back({term.product, term.negated, use.position});
        ++term.product->uses;
      } else {
        term.product->is_rounded = true;
      }
    });
    if (!terms.empty()) sums_.emplace_back(&instruction, std::move(terms));
    if (part == Part::product) {
      const bool has_fixed = is_fixed(instruction.operands[1]) || is_fixed(instruction.operands[2]);
      result = {&products_.emplace_back(Product{&instruction, has_fixed})};
    }
    instruction.for_each_write([&](const Operand& to) {
      held_.erase(to.slot);
      if (!result) return;
      held_[to.slot] = *result;
      ever_held_.insert(to.slot);
    });
  }

  void fuse(Instruction& sum, const Term& term) {
    if (term.product->is_rounded) return;
    std::optional<Fusion>& product = term.product->instruction->fusion;
    if (!product) product = {kernel_.allocate(4)};
    if (!sum.fusion) sum.fusion = {product->factors, term.position, term.negated};
  }

  Kernel& kernel_;
  std::deque<Product> products_;
  std::unordered_map<Slot, Term> held_;     ///< The registers that hold a product in this block.
  std::unordered_map<Slot, Term> carried_;  ///< Those that hold one from an earlier block.
  std::unordered_map<Slot, Usage> usages_;
  std::unordered_set<Slot> ever_held_;
  std::vector<std::pair<Instruction*, std::vector<Term>>> sums_;
};

}  // namespace

void fuse_products(Function& function, Kernel& kernel) {
  const auto has = [&](Part part) {
    return std::ranges::any_of(function.instructions,
                               [part](const Instruction& each) { return part_of(each) == part; });
  };
  if (has(Part::product) && has(Part::sum)) Fuser(kernel).run(function);
}

}  // namespace tcsim::ir
