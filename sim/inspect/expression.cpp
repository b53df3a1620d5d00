#include "sim/inspect/expression.h"

#include <fmt/format.h>

#include "sim/flow/dependence.h"
#include "sim/inspect/product_view.h"

namespace tcsim::sim {
namespace {

constexpr std::size_t kMostNodes = 4096;
constexpr std::size_t kMostParts = 64;
constexpr std::size_t kMostTerms = 16;  ///< Of one sum, product or maximum.
constexpr int kMostNesting = 6;

/// Whether a step computes a number, and does not just move one or change its format.
bool is_arithmetic(const Step& step) {
  using enum Operation;
  return one_of(step.instruction().operation, {compute, negate, add, subtract, multiply,
                                               multiply_add, divide, extremum, byte_dot_product});
}

std::string operator_of(const ir::Instruction& instruction) {
  using enum Operation;
  const Operation operation = instruction.operation;
  if (one_of(operation, {add, multiply_add})) return "+";
  if (operation == multiply || operation == divide) return operation == multiply ? "*" : "/";
  if (operation == subtract) return "-";
  return std::string(instruction.mnemonic.substr(0, instruction.mnemonic.find('.')));
}

/// 0 for a function.
int precedence_of(std::string_view symbol) {
  return one_of(symbol, {"+", "-"}) ? 1 : one_of(symbol, {"*", "/"}) ? 2 : 0;
}

NumberType type_of(const ir::Instruction& instruction, const ir::Operand& item) {
  const Type type = instruction.types.back().bits == item.bits ? instruction.types.back()
                                                               : instruction.types.front();
  if (type.is_float()) return NumberType::of(type.format);
  return {type.is_signed() ? NumberType::Kind::signed_integer : NumberType::Kind::unsigned_integer,
          type.element_bits()};
}

}  // namespace

ExpressionGraph::ExpressionGraph(const ObservedLaunch& launch, const History& history,
                                 const Moment& start)
    : launch_(launch), history_(history) {
  node_at(start, std::nullopt);
  for (std::size_t next = 0; next < nodes_.size() && nodes_.size() < kMostNodes; ++next) {
    if (nodes_[next].kind == Node::Kind::mmas && nodes_[next].count == 0) expand_mmas(next);
    if (nodes_[next].kind == Node::Kind::operation && nodes_[next].operands.empty())
      expand_operation(next);
  }
  fold_constants();
}

/// The earliest moment at which the same number is somewhere.
Moment ExpressionGraph::source_of(Moment moment) const {
  for (std::optional<u32> time; (time = history_.writer_of(moment));) {
    const Step& step = history_[*time];
    if (step.is_product() || is_arithmetic(step)) break;
    const std::vector<Place> sources = step.sources_of(moment.place);
    if (sources.size() != 1) break;
    moment = {sources[0], *time};
  }
  return moment;
}

std::size_t ExpressionGraph::add(Node node) {
  nodes_.push_back(std::move(node));
  return nodes_.size() - 1;
}

/// The node of a number that is read at a moment. Only one with a type has its value sampled.
std::size_t ExpressionGraph::node_at(const Moment& read, std::optional<NumberType> type) {
  const auto classify = [&](const Moment& moment) {
    Node node{.moment = source_of(moment)};
    const std::optional<u32> time = history_.writer_of(node.moment);
    node.step = time.value_or(node.moment.time);
    if (!time) {
      node.kind = node.moment.place.is_global() ? Node::Kind::input : Node::Kind::constant;
    } else if (history_[*time].is_product()) {
      node.kind = Node::Kind::mmas;
    } else if (!history_[*time].sources_of(node.moment.place).empty()) {
      node.kind = Node::Kind::operation;
    }
    return node;
  };
  Node node = classify(read);
  // A number that was widened by a shift begins with zeros, so its sign is followed instead.
  if (node.kind == Node::Kind::constant && type && read.place.in_register && type->bits <= 32) {
    Moment sign = read;
    sign.place.bit += type->bits - 1;
    node = classify(sign);
  }
  if (node.kind == Node::Kind::input) {
    const std::optional<Element> element = launch_.element_at(node.moment.place);
    node.text = element ? element->name(launch_.launch()) : "global memory";
  }
  const std::pair key(node.kind == Node::Kind::input ? 0 : node.step, node.moment.place);
  const bool is_shared = node.kind != Node::Kind::constant && known_.contains(key);
  if (!is_shared) {
    if (type) node.sample = &samples_.emplace_back(Sample{read, *type});
    if (type) node.first_use = read.time;
    known_[key] = add(std::move(node));
  }
  ++nodes_[known_[key]].uses;
  return known_[key];
}

void ExpressionGraph::expand_operation(std::size_t index) {
  Node& node = nodes_[index];
  const Step& step = history_[node.step];
  const ir::Instruction& instruction = step.instruction();
  const std::vector<Place> sources = step.sources_of(node.moment.place);
  node.text = operator_of(instruction);
  if (!is_arithmetic(step)) {
    for (const Place& source : sources)
      node.operands.push_back(node_at({source, node.step}, std::nullopt));
    return;
  }
  for (const ir::Operand& item : instruction.operands) {
    if (item.position == 0) continue;
    const NumberType type = type_of(instruction, item);
    const auto source = std::ranges::find(sources, item.slot, &Place::at);
    if (!item.is_register()) {
      node.operands.push_back(
          add({.text = type.text(item.value & low_bits(type.bits)), .uses = 1}));
    } else if (source != sources.end()) {
      node.operands.push_back(node_at({*source, node.step}, type));
    }
  }
  if (instruction.operation != Operation::multiply_add || node.operands.size() != 3) return;
  const std::size_t product = add({.kind = Node::Kind::operation,
                                   .text = "*",
                                   .operands = {node.operands[0], node.operands[1]},
                                   .step = node.step,
                                   .uses = 1});
  node.operands = {node.operands[2], product};
}

/// Goes back through the MMAs that add to one another. If the first adds to anything but a
/// constant, the node becomes the sum of that and the MMAs.
void ExpressionGraph::expand_mmas(std::size_t index) {
  Node& node = nodes_[index];
  node.last = node.moment;
  for (u32 time = node.step;;) {
    ++node.count;
    ProductView view(history_[time], launch_.program().arch);
    const ProductView::Found c = view.c(view.focus_on(node.moment.place));
    if (!c) return;
    const Moment earlier = source_of({*c, time});
    const std::optional<u32> writer = history_.writer_of(earlier);
    if (writer && history_[*writer].is_product()) {
      node.moment = earlier;
      time = *writer;
      continue;
    }
    const std::size_t start = node_at({*c, time}, NumberType::of(view.variant().c));
    Node mmas = node;
    mmas.uses = 1;
    // The value that was sampled is that of the whole sum.
    if (nodes_[start].kind != Node::Kind::constant) mmas.sample = nullptr;
    node.operands = {start, add(std::move(mmas))};
    node.kind = Node::Kind::operation;
    node.text = "+";
    return;
  }
}

/// Arithmetic on parameters and literals alone is shown as its value.
void ExpressionGraph::fold_constants() {
  std::vector<Node*> by_time;
  for (Node& node : nodes_) by_time.push_back(&node);
  std::ranges::stable_sort(by_time, {}, &Node::step);
  const std::function<bool(std::size_t)> is_constant = [&](std::size_t index) {
    const Node& node = nodes_[index];
    const bool is_part_of_fma = node.text == "*" && node.sample == nullptr && index != 0;
    return node.kind == Node::Kind::constant || (is_part_of_fma && !node.operands.empty() &&
                                                 std::ranges::all_of(node.operands, is_constant));
  };
  for (Node* node : by_time) {
    if (node->sample == nullptr || node->operands.empty() ||
        !std::ranges::all_of(node->operands, is_constant))
      continue;
    node->kind = Node::Kind::constant;
    node->text.clear();
  }
}

std::string ExpressionGraph::text_of(std::size_t index, int depth, int precedence) {
  Node& node = nodes_[index];
  if (node.kind == Node::Kind::constant) {
    return node.sample != nullptr ? node.sample->type.text(node.sample->bits)
           : node.text.empty()    ? "a constant"
                                  : node.text;
  }
  if (node.kind == Node::Kind::operation && node.name.empty() && node.uses == 1 &&
      depth < kMostNesting)
    return operation_text(node, depth, precedence);
  if (node.name.empty()) {
    const char letter = node.kind == Node::Kind::mmas ? 'P' : 't';
    node.name = node.kind == Node::Kind::input
                    ? node.text
                    : fmt::format("{}{}", letter, ++names_given_[letter]);
    listed_.push_back(index);
  }
  return node.name;
}

std::string ExpressionGraph::operation_text(const Node& node, int depth, int precedence) {
  if (node.operands.empty()) return "...";
  std::vector<std::size_t> terms;
  const bool is_associative = one_of(node.text, {"+", "*", "max", "min"});
  for (std::vector pending(node.operands.rbegin(), node.operands.rend()); !pending.empty();) {
    const std::size_t index = pending.back();
    const Node& term = nodes_[index];
    pending.pop_back();
    if (is_associative && term.kind == node.kind && term.text == node.text && term.uses == 1 &&
        !term.operands.empty()) {
      pending.insert(pending.end(), term.operands.rbegin(), term.operands.rend());
    } else if (node.text != "+" || term.kind != Node::Kind::constant ||
               text_of(index, 0, 0) != "0") {
      terms.push_back(index);
    }
  }
  if (terms.size() == 1 && is_associative) return text_of(terms[0], depth + 1, precedence);
  const int own = precedence_of(node.text);
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < std::min(terms.size(), kMostTerms); ++i)
    texts.push_back(
        text_of(terms[i], depth + 1, own != 0 && i != 0 && !is_associative ? own + 1 : own));
  if (terms.size() > kMostTerms) texts.push_back(fmt::format("{} more", terms.size() - kMostTerms));
  if (own == 0) return fmt::format("{}({})", node.text, fmt::join(texts, ", "));
  const std::string text = fmt::format("{}", fmt::join(texts, ' ' + node.text + ' '));
  return own < precedence ? '(' + text + ')' : text;
}

/// "2 MMAs of a[3,0]..a[3,31] and b[5,0]..b[5,31]"
std::string ExpressionGraph::describe_mmas(const Node& node) const {
  if (node.count == 0) return "a sum of MMAs";
  std::array<std::vector<std::string>, 2> ends;
  for (const bool is_last : {false, true}) {
    const Moment& result = is_last ? node.last : node.moment;
    const u32 time = history_.writer_of(result).value_or(0);
    ProductView view(history_[time], launch_.program().arch);
    const auto [row, col] = view.focus_on(result.place);
    const ref::Variant& v = view.variant();
    const std::array places{view.a(row, is_last ? v.stored_k() - 1 : 0),
                            view.b(is_last ? v.shape.k - 1 : 0, col)};
    for (std::size_t side = 0; side < 2; ++side) {
      const Trail trail =
          places.at(side) ? history_.trail_from({*places.at(side), time}) : Trail{{}, 0};
      const auto element =
          trail.last_step ? std::nullopt : launch_.element_at(trail.links.back().place);
      const std::string name = element ? element->name(launch_.launch()) : "computed values";
      if (!contains(ends.at(side), name)) ends.at(side).push_back(name);
    }
  }
  return fmt::format("{} MMA{} of {} and {}", node.count, node.count == 1 ? "" : "s",
                     fmt::join(ends[0], ".."), fmt::join(ends[1], ".."));
}

Expression ExpressionGraph::finish(const std::function<Site(u32)>& site_of) {
  if (nodes_[0].kind != Node::Kind::operation) return {};
  Expression out{operation_text(nodes_[0], 0, 0)};
  if (listed_.size() == 1 && out.text == nodes_[listed_[0]].name) return {};
  // Describing a part may list further ones.
  while (out.parts.size() < std::min(listed_.size(), kMostParts)) {
    const Node& node = nodes_[listed_[out.parts.size()]];
    Expression::Part part{node.name};
    if (node.sample != nullptr) part.value = node.sample->type.text(node.sample->bits);
    part.site = site_of(node.step);
    if (node.kind == Node::Kind::input) {
      if (node.first_use) part.use = site_of(*node.first_use);
    } else {
      part.meaning =
          node.kind == Node::Kind::mmas ? describe_mmas(node) : operation_text(node, 0, 0);
    }
    out.parts.push_back(std::move(part));
  }
  out.parts_left_out = listed_.size() - out.parts.size();
  return out;
}

}  // namespace tcsim::sim
