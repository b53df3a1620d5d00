// ptxas turns a mul and an add that have no rounding modifier into one fma, which rounds once. It
// fuses a product if every use of it is such a sum in the product's own basic block, looking
// through copies and negations. Of two products in one sum, it fuses the one with fewer uses.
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
  if (in.rounding && !(is_packed_f32 && in.rounding == ref::Rounding::nearest_even))
    return Part::other;
  if (one_of(in.operation, {Operation::add, Operation::subtract})) return Part::sum;
  if (is_plain && !in.saturates && one_of(in.operation, {Operation::multiply, Operation::divide}))
    return Part::product;
  return is_plain && in.operation == Operation::negate ? Part::negation : Part::other;
}

bool have_same_arithmetic(const Instruction& a, const Instruction& b) {
  return a.types == b.types && a.flushes == b.flushes;
}

/// A guarded instruction may leave its destination as it was, which counts as reading it.
template <class Visit>
void for_each_use(const Instruction& instruction, Visit visit) {
  instruction.for_each_read(visit);
  if (instruction.is_guarded()) instruction.for_each_write(visit);
}

/// The registers that some block reads before it writes them.
std::unordered_set<Slot> find_upward_exposed(const Function& function) {
  std::unordered_set<Slot> exposed;
  std::unordered_map<Slot, const BasicBlock*> written_in;
  for (const BasicBlock& block : function.blocks) {
    for (const Instruction& instruction : function.instructions_of(block)) {
      for_each_use(instruction, [&](const Operand& use) {
        if (written_in[use.slot] != &block) exposed.insert(use.slot);
      });
      instruction.for_each_write([&](const Operand& to) { written_in[to.slot] = &block; });
    }
  }
  return exposed;
}

class Fuser {
 public:
  explicit Fuser(Kernel& kernel) : kernel_(kernel) {}

  void run(Function& function) {
    const std::unordered_set<Slot> exposed = find_upward_exposed(function);
    for (const BasicBlock& block : function.blocks) {
      for (u32 i = block.first; i < block.end; ++i) visit(function.instructions[i]);
      for (const auto& [slot, term] : std::exchange(held_, {}))
        term.product->is_rounded |= exposed.contains(slot);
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
    int uses = 0;
    bool is_rounded = false;  ///< Some use of the product cannot be fused, so none is.
  };
  struct Term {
    Product* product = nullptr;
    bool negated = false;
    u32 position = 0;
  };

  void visit(Instruction& instruction) {
    const Part part = part_of(instruction);
    std::optional<Term> result;
    std::vector<Term> terms;
    for_each_use(instruction, [&](const Operand& use) {
      instruction.may_fuse |= part == Part::sum && ever_held_.contains(use.slot);
      const auto found = held_.find(use.slot);
      if (found == held_.end()) return;
      const Term& term = found->second;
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
    if (part == Part::product) result = {&products_.emplace_back(Product{&instruction})};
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
  std::unordered_map<Slot, Term> held_;  ///< The registers that hold a product in this block.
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
