#include "sim/program/dataflow.h"

#include <unordered_set>

#include "sim/program/linker.h"

namespace tcsim::sim {
namespace {

using Kind = ptx::Operand::Kind;

struct Node {
  enum class Role { other, product, sum, copy, negation };

  const ptx::Statement* statement = nullptr;
  Role role = Role::other;
  std::string_view type{};
  bool ftz = false;
  bool approximates = false;
  bool starts_block = false;
  std::vector<Slot> written{};
  std::vector<std::pair<Slot, int>> read{};  ///< With the operand that names it.
};

using Role = Node::Role;

Node classify(const ptx::Statement& statement) {
  const std::string_view opcode = statement.opcode;
  const auto has = [&](std::string_view part) {
    return opcode.find(part) != std::string_view::npos;
  };
  const std::string_view mnemonic = opcode.substr(0, opcode.find('.'));
  Node node{&statement};
  node.approximates = has(".approx") || has(".full");
  if (!one_of(mnemonic, {"mul", "div", "add", "sub", "neg", "mov"})) return node;
  for (const std::string_view word : split(opcode, '.')) {
    if (const auto type = ptx::find_type(word); type && type->is_float())
      node.type = node.type.empty() ? word : "mixed";
  }
  node.ftz = has(".ftz");
  // ptxas fuses packed f32 even where the rounding is written out.
  const bool is_free = !node.type.empty() && node.type != "mixed" &&
                       (!has(".r") || (node.type == "f32x2" && has(".rn")));
  const bool is_plain =
      !statement.guard &&
      std::all_of(statement.operands.begin(), statement.operands.end(),
                  [](const ptx::Operand& operand) { return operand.kind <= Kind::name; });
  if (is_free && one_of(mnemonic, {"add", "sub"})) node.role = Role::sum;
  if (is_free && is_plain && one_of(mnemonic, {"mul", "div"}) && !has(".sat"))
    node.role = Role::product;
  if (is_free && is_plain && mnemonic == "neg") node.role = Role::negation;
  if (is_plain && mnemonic == "mov") node.role = Role::copy;
  return node;
}

void find_registers(Linker& linker, const ptx::Function& function, std::vector<Node>& nodes) {
  const auto start_block = [&](std::size_t index) {
    if (index < nodes.size()) nodes[index].starts_block = true;
  };
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    Node& node = nodes[index];
    const ptx::Statement& statement = *node.statement;
    const auto is = [&](std::string_view start) { return statement.opcode.starts_with(start); };
    if (is("bra") || is("brx") || is("call") || is("ret") || is("exit")) start_block(index + 1);
    const auto note = [&](const ptx::Operand& operand, int position, bool writes) {
      if (operand.kind != Kind::name) return;
      const Symbol symbol = linker.lookup(function, statement.scope, operand.name);
      if (symbol.label != nullptr) start_block(symbol.label->statement);
      if (!symbol.is_register()) return;
      if (writes) node.written.push_back(linker.slot_of(symbol));
      if (!writes || statement.guard || is("wgmma") || is("call"))
        node.read.emplace_back(linker.slot_of(symbol), position);
    };
    for (int position = 0; const ptx::Operand& operand : statement.operands) {
      const bool writes = position == 0 && operand.kind != Kind::address;
      note(operand, position, writes);
      for (const ptx::Operand& item : operand.items) note(item, position, writes);
      ++position;
    }
  }
}

std::set<Slot> find_constants(const std::vector<Node>& nodes) {
  std::unordered_map<Slot, int> writes;
  for (const Node& node : nodes) {
    for (const Slot slot : node.written) ++writes[slot];
  }
  std::set<Slot> constants;
  for (const Node& node : nodes) {
    if (node.role != Role::copy || node.written.empty() || writes[node.written[0]] != 1) continue;
    if (node.statement->operands.back().is_literal() ||
        (!node.read.empty() && constants.contains(node.read[0].first)))
      constants.insert(node.written[0]);
  }
  return constants;
}

/// The registers that some block reads before it writes them.
std::unordered_set<Slot> find_inherited(const std::vector<Node>& nodes) {
  std::unordered_set<Slot> inherited;
  std::unordered_map<Slot, int> written_in;
  for (int block = 1; const Node& node : nodes) {
    block += node.starts_block ? 1 : 0;
    for (const auto& [slot, position] : node.read) {
      if (written_in[slot] != block) inherited.insert(slot);
    }
    for (const Slot slot : node.written) written_in[slot] = block;
  }
  return inherited;
}

/// A product is fused if every use of it is, and all are in its own block.
class Fuser {
 public:
  Fuser(Linker& linker, Dataflow& flow) : linker_(linker), flow_(flow) {}

  void run(const std::vector<Node>& nodes) {
    const std::unordered_set<Slot> inherited = find_inherited(nodes);
    for (const Node& node : nodes) {
      visit(node);
      if (&node != &nodes.back() && !(&node + 1)->starts_block) continue;
      for (const auto& [slot, value] : std::exchange(held_, {}))
        value.product->needed |= inherited.contains(slot);
    }
    for (const auto& [node, terms] : sums_) {
      if (terms.size() == 2 && !terms[0].product->needed && !terms[1].product->needed)
        terms[terms[1].product->uses < terms[0].product->uses ? 0 : 1].product->needed = true;
    }
    for (const auto& [node, terms] : sums_) {
      for (const Term& term : terms) fuse(*node, term);
    }
  }

 private:
  struct Product {
    const Node* node = nullptr;
    int uses = 0;
    bool needed = false;  ///< Rounded, by something that cannot fuse it.
  };
  struct Term {
    Product* product = nullptr;
    bool negated = false;
    int operand = 0;
  };

  void visit(const Node& node) {
    std::optional<Term> result;
    std::vector<Term> terms;
    for (const auto& [slot, position] : node.read) {
      if (node.role == Role::sum && ever_held_.contains(slot))
        flow_.may_fuse.insert(node.statement);
      const auto found = held_.find(slot);
      if (found == held_.end()) continue;
      const auto& [product, negated, unused] = found->second;
      const bool alike = node.type == product->node->type && node.ftz == product->node->ftz;
      if (node.role == Role::copy || (node.role == Role::negation && alike)) {
        result = {product, negated != (node.role == Role::negation)};
      } else if (node.role == Role::sum && alike && position != 0) {
        terms.push_back({product, negated, position});
        ++product->uses;
      } else {
        product->needed = true;
      }
    }
    if (!terms.empty()) sums_.emplace_back(&node, std::move(terms));
    if (node.role == Role::product) result = {&products_.emplace_back(Product{&node})};
    for (const Slot slot : node.written) {
      held_.erase(slot);
      if (!result) continue;
      held_[slot] = *result;
      ever_held_.insert(slot);
    }
  }

  void fuse(const Node& sum, const Term& term) {
    if (term.product->needed) return;
    const auto [entry, added] = flow_.fusions.try_emplace(term.product->node->statement);
    if (added) entry->second.factors = linker_.allocate(4);
    flow_.fusions.emplace(sum.statement, Fusion{entry->second.factors, term.operand, term.negated});
  }

  Linker& linker_;
  Dataflow& flow_;
  std::deque<Product> products_;
  std::unordered_map<Slot, Term> held_;
  std::unordered_set<Slot> ever_held_;
  std::vector<std::pair<const Node*, std::vector<Term>>> sums_;
};

}  // namespace

Dataflow::Dataflow(Linker& linker, const ptx::Function& function) {
  std::vector<Node> nodes;
  nodes.reserve(function.statements.size());
  for (const ptx::Statement& statement : function.statements) nodes.push_back(classify(statement));
  const auto any = [&](Role role) {
    return std::any_of(nodes.begin(), nodes.end(),
                       [&](const Node& node) { return node.role == role; });
  };
  if (!(any(Role::product) && any(Role::sum)) &&
      std::none_of(nodes.begin(), nodes.end(), std::mem_fn(&Node::approximates)))
    return;
  find_registers(linker, function, nodes);
  constants = find_constants(nodes);
  Fuser(linker, *this).run(nodes);
}

}  // namespace tcsim::sim
