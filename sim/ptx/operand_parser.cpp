#include "sim/ptx/operand_parser.h"

#include <charconv>

#include "sim/ptx/constant.h"

namespace tcsim::ptx {
namespace {

using Kind = Operand::Kind;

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
  } else if (std::ranges::any_of(digits, [](char c) { return one_of(c, {'.', 'e', 'E'}); })) {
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

class OperandParser {
 public:
  explicit OperandParser(Lexer& lexer) : lexer_(lexer) {}

  Operand operand(bool in_call, int depth) {
    if (lexer_.accept("[")) return group(Kind::address, "]", depth);
    if (lexer_.accept("{")) return group(Kind::vector, "}", depth);
    if (in_call && lexer_.accept("(")) return group(Kind::list, ")", depth);
    return expression(0, depth).operand;
  }

  Term expression(int least_precedence, int depth) {
    Term left = unary(depth);
    while (lexer_.at(Token::Kind::symbol)) {
      const int precedence = precedence_of(lexer_.peek().text);
      if (precedence == 0 || precedence < least_precedence) break;
      const std::string_view symbol = lexer_.take().text;
      Term right = expression(precedence + 1, depth + 1);
      left = at_this_line([&] { return apply_binary(symbol, std::move(left), std::move(right)); });
    }
    if (least_precedence != 0 || !left.is_integer() || !lexer_.accept("?")) return left;
    Term if_true = expression(0, depth + 1);
    lexer_.expect(":");
    return choose(left, std::move(if_true), expression(0, depth + 1));
  }

 private:
  template <class Evaluate>
  Term at_this_line(Evaluate evaluate) const {
    return with_context([&] { return lexer_.place(); }, evaluate);
  }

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

  Term unary(int depth) {
    check_depth(depth);
    if (lexer_.at(Token::Kind::number)) return number(depth);
    if (lexer_.at(Token::Kind::word)) return name(depth);
    const bool opens = lexer_.accept("(");
    if (opens && !lexer_.at(".s64") && !lexer_.at(".u64")) return parenthesised(depth);
    if (!opens && !one_of(lexer_.peek().text, {"+", "-", "~", "!"}))
      lexer_.fail_expecting("an operand");
    const std::string_view symbol = lexer_.take().text;
    if (opens) lexer_.expect(")");
    Term term = unary(depth + 1);
    return at_this_line([&] { return apply_unary(symbol, std::move(term)); });
  }

  Term parenthesised(int depth) {
    Term inner = expression(0, depth + 1);
    lexer_.expect(")");
    return inner;
  }

  Term number(int depth) {
    const bool has_suffix = lexer_.peek().text.ends_with('U');
    Term literal{parse_number(lexer_)};
    const u64 value = literal.operand.value;
    literal.is_unsigned = has_suffix || value >> 63 != 0;
    if (!literal.is_integer() || value == 0 || !lexer_.accept("(")) return literal;
    Term masked = parenthesised(depth);
    masked.operand.mask = value;
    return masked;
  }

  Term name(int depth) {
    const std::string_view word = lexer_.take().text;
    if (word == "WARP_SZ") return {{Kind::integer, kWarpSize}};
    if (word != "generic" || !lexer_.accept("(")) return {{Kind::name, 0, word}};
    Term address = parenthesised(depth);
    address.operand.generic = true;
    return address;
  }

  Lexer& lexer_;
};

}  // namespace

Operand parse_operand(Lexer& lexer, bool in_call) {
  return OperandParser(lexer).operand(in_call, 0);
}

Operand parse_expression(Lexer& lexer) { return OperandParser(lexer).expression(0, 0).operand; }

u64 parse_count(Lexer& lexer, u64 most) {
  if (!lexer.at(Token::Kind::number)) lexer.fail_expecting("a number");
  const Operand number = parse_number(lexer);
  if (number.kind != Kind::integer || number.value > most) {
    lexer.fail(fmt::format("expected a whole number of at most {}", most));
  }
  return number.value;
}

}  // namespace tcsim::ptx
