#include "sim/ptx/operand_parser.h"

#include <charconv>

namespace tcsim::ptx {
namespace {

using Kind = Operand::Kind;

Operand integer(u64 value) { return {Kind::integer, value}; }

Operand parse_number(Lexer& lexer) {
  std::string_view digits = lexer.peek().text;
  const auto has_prefix = [&](char letter) {
    if (digits.size() < 3 || digits[0] != '0' || (digits[1] | 0x20) != letter) return false;
    digits.remove_prefix(2);
    return true;
  };
  const auto whole = [&](std::from_chars_result result) {
    return result.ec == std::errc{} && result.ptr == digits.data() + digits.size();
  };
  Operand number;
  const auto read = [&](int base) {
    if (digits.ends_with('U')) digits.remove_suffix(1);
    return whole(std::from_chars(digits.data(), digits.data() + digits.size(), number.value, base));
  };

  bool valid = false;
  if (has_prefix('f')) {
    number.kind = Kind::f32;
    valid = digits.size() == 8 && read(16);
  } else if (has_prefix('d')) {
    number.kind = Kind::f64;
    valid = digits.size() == 16 && read(16);
  } else if (has_prefix('x')) {
    valid = read(16);
  } else if (has_prefix('b')) {
    valid = read(2);
  } else if (digits.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    valid = whole(std::from_chars(digits.data(), digits.data() + digits.size(), value));
    number = {Kind::f64, std::bit_cast<u64>(value)};
  } else {
    valid = read(digits[0] == '0' ? 8 : 10);
  }
  if (!valid) lexer.fail(fmt::format("'{:.60}' is not a valid number", lexer.peek().text));
  lexer.take();
  return number;
}

struct BinaryOperator {
  std::string_view symbol;
  int precedence;
  u64 (*apply)(u64, u64);
};

constexpr s64 as_signed(u64 value) { return static_cast<s64>(value); }

constexpr std::array<BinaryOperator, 18> kOperators{{
    {"*", 10, [](u64 a, u64 b) { return a * b; }},
    {"/", 10, [](u64 a, u64 b) { return static_cast<u64>(s128{as_signed(a)} / as_signed(b)); }},
    {"%", 10, [](u64 a, u64 b) { return a % b; }},
    {"+", 9, [](u64 a, u64 b) { return a + b; }},
    {"-", 9, [](u64 a, u64 b) { return a - b; }},
    {"<<", 8, [](u64 a, u64 b) { return b < 64 ? a << b : 0; }},
    {">>", 8, [](u64 a, u64 b) { return static_cast<u64>(as_signed(a) >> std::min<u64>(b, 63)); }},
    {"<", 7, [](u64 a, u64 b) -> u64 { return as_signed(a) < as_signed(b); }},
    {">", 7, [](u64 a, u64 b) -> u64 { return as_signed(a) > as_signed(b); }},
    {"<=", 7, [](u64 a, u64 b) -> u64 { return as_signed(a) <= as_signed(b); }},
    {">=", 7, [](u64 a, u64 b) -> u64 { return as_signed(a) >= as_signed(b); }},
    {"==", 6, [](u64 a, u64 b) -> u64 { return a == b; }},
    {"!=", 6, [](u64 a, u64 b) -> u64 { return a != b; }},
    {"&", 5, [](u64 a, u64 b) { return a & b; }},
    {"^", 4, [](u64 a, u64 b) { return a ^ b; }},
    {"|", 3, [](u64 a, u64 b) { return a | b; }},
    {"&&", 2, [](u64 a, u64 b) -> u64 { return a != 0 && b != 0; }},
    {"||", 1, [](u64 a, u64 b) -> u64 { return a != 0 || b != 0; }},
}};

class OperandParser {
 public:
  explicit OperandParser(Lexer& lexer) : lexer_(lexer) {}

  Operand operand(bool in_call, int depth) {
    if (lexer_.accept("[")) return group(Kind::address, "]", depth);
    if (lexer_.accept("{")) return group(Kind::vector, "}", depth);
    if (in_call && lexer_.accept("(")) return group(Kind::list, ")", depth);
    return expression(0, depth);
  }

  Operand expression(int least_precedence, int depth) {
    Operand left = unary(depth);
    while (lexer_.at(Token::Kind::symbol)) {
      const auto* op = std::find_if(
          kOperators.begin(), kOperators.end(),
          [&](const BinaryOperator& candidate) { return lexer_.at(candidate.symbol); });
      if (op == kOperators.end() || op->precedence < least_precedence) break;
      lexer_.take();
      left = combine(*op, std::move(left), expression(op->precedence + 1, depth + 1));
    }
    if (least_precedence == 0 && left.kind == Kind::integer && lexer_.accept("?")) {
      Operand if_true = expression(0, depth + 1);
      lexer_.expect(":");
      Operand if_false = expression(0, depth + 1);
      return left.value != 0 ? std::move(if_true) : std::move(if_false);
    }
    return left;
  }

 private:
  void check_depth(int depth) const {
    if (depth > kMaxNesting)
      lexer_.fail(fmt::format("brackets nest more than {} deep", kMaxNesting));
  }

  Operand group(Kind kind, std::string_view close, int depth) {
    check_depth(depth);
    Operand whole{kind};
    if (kind == Kind::list && lexer_.accept(close)) return whole;
    do {
      whole.items.push_back(operand(false, depth + 1));
    } while (lexer_.accept(","));
    lexer_.expect(close);
    return whole;
  }

  Operand combine(const BinaryOperator& op, Operand left, Operand right) const {
    if (op.symbol == "|" && left.kind == Kind::name && right.kind == Kind::name) {
      return {Kind::pair, 0, {}, {std::move(left), std::move(right)}};
    }
    const bool offset = left.kind == Kind::name && one_of(op.symbol, {"+", "-"});
    if (right.kind != Kind::integer || (left.kind != Kind::integer && !offset)) {
      lexer_.fail(fmt::format("'{}' needs integer constants", op.symbol));
    }
    if (one_of(op.symbol, {"/", "%"}) && right.value == 0) lexer_.fail("division by zero");
    left.value = op.apply(left.value, right.value);
    return left;
  }

  Operand unary(int depth) {
    check_depth(depth);
    if (lexer_.at(Token::Kind::number)) return number(depth);
    if (lexer_.at(Token::Kind::word)) return name(depth);
    if (lexer_.accept("(")) return parenthesised(depth);
    if (!one_of(lexer_.peek().text, {"+", "-", "~", "!"})) lexer_.fail_expecting("an operand");

    const char sign = lexer_.take().text[0];
    Operand value = unary(depth + 1);
    if (value.kind == Kind::integer) {
      if (sign == '-') value.value = -value.value;
      if (sign == '~') value.value = ~value.value;
      if (sign == '!') value.value = value.value == 0 ? 1 : 0;
    } else if (value.is_literal() && one_of(sign, {'+', '-'})) {
      if (sign == '-') value.value ^= u64{1} << (value.kind == Kind::f32 ? 31 : 63);
    } else if (value.kind == Kind::name && sign == '!') {
      value.negated = !value.negated;
    } else if (value.kind == Kind::name && sign == '-') {
      lexer_.refuse("a negated register");
    } else {
      lexer_.fail(fmt::format("'{}' needs a constant", sign));
    }
    return value;
  }

  Operand parenthesised(int depth) {
    Operand inner = expression(0, depth + 1);
    lexer_.expect(")");
    return inner;
  }

  Operand number(int depth) {
    Operand literal = parse_number(lexer_);
    if (literal.kind != Kind::integer || literal.value == 0 || !lexer_.accept("(")) return literal;
    Operand masked = parenthesised(depth);
    masked.mask = literal.value;
    return masked;
  }

  Operand name(int depth) {
    const std::string_view word = lexer_.take().text;
    if (word == "WARP_SZ") return integer(kWarpSize);
    if (word != "generic" || !lexer_.accept("(")) return {Kind::name, 0, word};
    Operand address = parenthesised(depth);
    address.generic = true;
    return address;
  }

  Lexer& lexer_;
};

}  // namespace

Operand parse_operand(Lexer& lexer, bool in_call) {
  return OperandParser(lexer).operand(in_call, 0);
}

Operand parse_expression(Lexer& lexer) { return OperandParser(lexer).expression(0, 0); }

u64 parse_count(Lexer& lexer, u64 most) {
  if (!lexer.at(Token::Kind::number)) lexer.fail_expecting("a number");
  const Operand number = parse_number(lexer);
  if (number.kind != Kind::integer || number.value > most) {
    lexer.fail(fmt::format("expected a whole number of at most {}", most));
  }
  return number.value;
}

}  // namespace tcsim::ptx
