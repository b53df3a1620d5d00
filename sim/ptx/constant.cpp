#include "sim/ptx/constant.h"

#include "ref/number/real.h"

namespace tcsim::ptx {
namespace {

using Kind = Operand::Kind;

Term integer_term(u64 value, bool is_unsigned = false) {
  return {{Kind::integer, value}, is_unsigned};
}

/// Evaluates a comparison. Returns nothing if the operator is not a comparison.
template <class Number>
std::optional<Term> compare(std::string_view symbol, Number a, Number b) {
  if (!one_of(symbol, {"<", ">", "<=", ">=", "==", "!="})) return std::nullopt;
  const bool holds = symbol == "!="
                         ? a != b
                         : (symbol.ends_with('=') && a == b) || (symbol[0] == '<' && a < b) ||
                               (symbol[0] == '>' && a > b);
  return integer_term(holds ? 1 : 0);
}

Term apply_to_floats(std::string_view symbol, u64 left, u64 right) {
  if (auto answer = compare(symbol, std::bit_cast<double>(left), std::bit_cast<double>(right)))
    return *answer;
  constexpr ref::Rounding kNearest = ref::Rounding::nearest_even;
  const ref::Real a = ref::unpack(Format::f64, left);
  const ref::Real b = ref::unpack(Format::f64, right);
  if (!one_of(symbol, {"+", "-", "*", "/"})) bad_input("'{}' needs integer constants", symbol);
  const ref::Real exact = symbol == "*"   ? ref::multiply(a, b)
                          : symbol == "/" ? ref::divide(a, b)
                                          : ref::add(a, symbol == "+" ? b : -b, kNearest);
  return {{Kind::f64, ref::pack(Format::f64, exact, kNearest)}};
}

Term apply_to_integers(std::string_view symbol, const Term& left, const Term& right) {
  const u64 a = left.operand.value;
  const u64 b = right.operand.value;
  const bool is_unsigned = left.is_unsigned || right.is_unsigned;
  const auto number = [](u64 bits, bool as_unsigned) {
    return as_unsigned ? s128{bits} : s128{static_cast<s64>(bits)};
  };
  if (auto answer = compare(symbol, number(a, is_unsigned), number(b, is_unsigned))) return *answer;
  if (symbol == "&&") return integer_term(a != 0 && b != 0 ? 1 : 0);
  if (symbol == "||") return integer_term(a != 0 || b != 0 ? 1 : 0);
  if (symbol == "<<") return integer_term(b < 64 ? a << b : 0, left.is_unsigned);
  if (symbol == ">>")
    return integer_term(static_cast<u64>(number(a, left.is_unsigned) >> std::min<u64>(b, 64)),
                        left.is_unsigned);
  if (one_of(symbol, {"/", "%"}) && b == 0) bad_input("division by zero");
  switch (symbol[0]) {
    case '%':
      return integer_term(a % b);
    case '/':
      return integer_term(static_cast<u64>(number(a, is_unsigned) / number(b, is_unsigned)),
                          is_unsigned);
    case '*':
      return integer_term(a * b, is_unsigned);
    case '+':
      return integer_term(a + b, is_unsigned);
    case '-':
      return integer_term(a - b, is_unsigned);
    case '&':
      return integer_term(a & b, is_unsigned);
    case '^':
      return integer_term(a ^ b, is_unsigned);
    default:
      return integer_term(a | b, is_unsigned);
  }
}

}  // namespace

int precedence_of(std::string_view symbol) {
  static const std::vector<std::vector<std::string_view>> levels{
      {"||"},       {"&&"},     {"|"},          {"^"}, {"&"}, {"==", "!="}, {"<", ">", "<=", ">="},
      {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}};
  if (symbol.size() == 1 && one_of(symbol[0], {',', ';', ']', '}'}))
    return 0;  // Fast path: these end nearly every operand.
  const auto level =
      std::ranges::find_if(levels, [&](const auto& symbols) { return contains(symbols, symbol); });
  return level == levels.end() ? 0 : static_cast<int>(level - levels.begin()) + 1;
}

Term apply_unary(std::string_view symbol, Term term) {
  Operand& operand = term.operand;
  if (term.is_integer()) {
    if (symbol == "!") return integer_term(operand.value == 0 ? 1 : 0);
    if (symbol == "~") return integer_term(~operand.value, true);
    if (symbol == "-") operand.value = -operand.value;
    if (symbol.starts_with('.')) term.is_unsigned = symbol == ".u64";
  } else if (operand.is_literal() && one_of(symbol, {"+", "-"})) {
    if (symbol == "-") operand.value ^= u64{1} << (operand.kind == Kind::f32 ? 31 : 63);
  } else if (operand.kind == Kind::name && symbol == "!") {
    operand.negated = !operand.negated;
  } else if (operand.kind == Kind::name && symbol == "-") {
    unsupported("a negated register is not supported");
  } else {
    bad_input("'{}' needs an integer constant", symbol);
  }
  return term;
}

Term apply_binary(std::string_view symbol, Term left, Term right) {
  const Kind kind = left.operand.kind;
  if (kind == Kind::name && right.operand.kind == Kind::name && symbol == "|")
    return {{Kind::pair, 0, {}, {std::move(left.operand), std::move(right.operand)}}};
  if (kind == Kind::name && right.is_integer() && one_of(symbol, {"+", "-"})) {
    left.operand.value = apply_to_integers(symbol, left, right).operand.value;
    return left;
  }
  if (kind != right.operand.kind || !one_of(kind, {Kind::integer, Kind::f64}))
    bad_input(
        "'{}' needs two integer constants, or two floating-point ones that are not written with 0f",
        symbol);
  return left.is_integer() ? apply_to_integers(symbol, left, right)
                           : apply_to_floats(symbol, left.operand.value, right.operand.value);
}

Term choose(const Term& condition, Term if_true, Term if_false) {
  if_true.is_unsigned = if_false.is_unsigned = if_true.is_unsigned || if_false.is_unsigned;
  return condition.operand.value != 0 ? std::move(if_true) : std::move(if_false);
}

}  // namespace tcsim::ptx
