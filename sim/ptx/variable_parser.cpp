#include "sim/ptx/variable_parser.h"

#include "sim/ptx/operand_parser.h"

namespace tcsim::ptx {
namespace {

constexpr u64 kLargestVariable = u64{1} << 32;

std::optional<Space> space_at(const Lexer& lexer) {
  if (!lexer.at(Token::Kind::directive)) return std::nullopt;
  for (const Space space :
       {Space::reg, Space::global, Space::shared, Space::local, Space::constant, Space::param}) {
    if (lexer.peek().text.substr(1) == name(space)) return space;
  }
  return std::nullopt;
}

u64 parse_alignment(Lexer& lexer) {
  const u64 alignment = parse_count(lexer, 1 << 20);
  if (!std::has_single_bit(alignment)) lexer.fail("an alignment must be a power of two");
  return alignment;
}

/// Parses the state space, alignment and type that come before a variable's name.
Variable parse_qualifiers(Lexer& lexer) {
  Variable variable;
  variable.line = lexer.peek().line;
  const auto space = space_at(lexer);
  if (!space) lexer.fail_expecting("a state space such as .param");
  variable.space = *space;
  lexer.take();

  bool typed = false;
  while (lexer.at(Token::Kind::directive)) {
    const std::string_view word = lexer.peek().text.substr(1);
    if (const auto type = find_type(word); type && (type->bits >= 8 || type->is_predicate())) {
      variable.type = *type;
      typed = true;
      lexer.take();
    } else if (lexer.accept(".align")) {
      variable.alignment = parse_alignment(lexer);
    } else if (one_of(word, {"v2", "v4", "v8"})) {
      variable.width = lexer.take().text[2] - '0';
    } else if (lexer.accept(".ptr")) {  // Describes the pointee, and not the parameter.
      if (space_at(lexer)) lexer.take();
      if (lexer.accept(".align")) parse_alignment(lexer);
    } else if (lexer.accept(".attribute")) {
      lexer.expect("(");
      lexer.expect(".managed");
      variable.is_managed = true;
      lexer.expect(")");
    } else if (one_of(word, {"texref", "samplerref", "surfref"})) {  // Only their uses are refused.
      variable.type = kB64;
      typed = true;
      lexer.take();
    } else {
      break;
    }
  }
  if (!typed) lexer.fail_expecting("a type");
  if (variable.type.is_predicate() && variable.space != Space::reg)
    lexer.fail("only a register can be .pred");
  variable.alignment =
      std::max<u64>(variable.alignment, u64{1} * variable.width * variable.type.bytes());
  return variable;
}

/// Reads the name and returns how many elements each level of braces in an initialiser spans.
std::vector<u64> parse_name(Lexer& lexer, Variable& variable) {
  variable.name = lexer.expect(Token::Kind::word, "a name");
  if (lexer.accept("<")) {
    variable.range = parse_count(lexer, u64{1} << 31);
    if (variable.range == 0) variable.elements = 0;
    if (variable.space != Space::reg) lexer.refuse("a range of names outside .reg");
    lexer.expect(">");
    return {};
  }
  std::vector<u64> spans;
  u64 total = 1;
  while (lexer.accept("[")) {
    if (variable.space == Space::reg) lexer.fail("a register cannot be an array");
    if (std::ssize(spans) == kMaxNesting) lexer.fail("the array has too many dimensions");
    const Operand extent = lexer.at("]") ? Operand{} : parse_expression(lexer);
    if (extent.kind != Operand::Kind::integer) lexer.fail("an array's size must be an integer");
    if (extent.value > kLargestVariable ||
        u128{total} * extent.value * variable.width * variable.type.bytes() > kLargestVariable) {
      lexer.fail(fmt::format("'{}' is over the limit of 4 GiB", variable.name));
    }
    lexer.expect("]");
    total *= std::max<u64>(extent.value, 1);
    variable.elements *= extent.value;
    for (u64& span : spans) span *= extent.value;
    spans.push_back(variable.width);
  }
  if (variable.width > 1) spans.push_back(1);
  return spans;
}

void add_initial_value(Variable& variable, u64 element, Operand value) {
  const Type type = variable.type;
  if (value.kind != Operand::Kind::integer || value.mask != 0 || type.is_float() ||
      type.is_predicate() || type.bits > 64)
    return variable.initializers.push_back({element, std::move(value)});
  std::vector<Variable::InitialBytes>& runs = variable.initial_bytes;
  const u64 offset = element * type.bytes();
  if (runs.empty() || runs.back().offset + runs.back().bytes.size() != offset)
    runs.push_back({offset, {}});
  for (int i = 0; i < type.bytes(); ++i)
    runs.back().bytes.push_back(static_cast<std::byte>(value.value >> 8 * i));
}

/// Parses one level of an initialiser. Returns the index after the last element that was filled.
u64 parse_initializer(Lexer& lexer, Variable& variable, std::span<const u64> spans, u64 first) {
  if (spans.empty() || !lexer.accept("{")) {
    add_initial_value(variable, first, parse_expression(lexer));
    return first + 1;
  }
  u64 next = first;
  if (!lexer.at("}")) {
    do {
      const bool nested = lexer.at("{");
      const u64 end = parse_initializer(lexer, variable, spans.subspan(1), next);
      next = nested ? std::max(end, next + spans[0]) : end;
      if (next > kLargestVariable / variable.type.bytes())
        lexer.fail("the initialiser is over the limit of 4 GiB");
    } while (lexer.accept(","));
  }
  lexer.expect("}");
  return next;
}

}  // namespace

bool at_declaration(const Lexer& lexer) { return space_at(lexer).has_value(); }

Variable parse_parameter(Lexer& lexer) {
  Variable variable = parse_qualifiers(lexer);
  if (!one_of(variable.space, {Space::param, Space::reg}))
    lexer.fail("a parameter is .param or .reg");
  parse_name(lexer, variable);
  return variable;
}

std::vector<Variable> parse_variables(Lexer& lexer) {
  const Variable common = parse_qualifiers(lexer);
  std::vector<Variable> variables;
  do {
    Variable& variable = variables.emplace_back(common);
    const std::vector<u64> spans = parse_name(lexer, variable);
    if (!lexer.accept("=")) continue;
    if (!one_of(variable.space, {Space::global, Space::constant})) {
      lexer.fail("only .global and .const variables have initialisers");
    }
    const u64 filled = ceil_div<u64>(parse_initializer(lexer, variable, spans, 0), variable.width);
    if (variable.elements == 0) variable.elements = filled;
    if (filled > variable.elements)
      lexer.fail(fmt::format("'{}' has too many initial values", variable.name));
  } while (lexer.accept(","));
  lexer.expect(";");
  return variables;
}

}  // namespace tcsim::ptx
