#include "sim/ptx/lexer.h"

namespace tcsim::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_name_part(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '$';
}

}  // namespace

Lexer::Lexer(std::string_view text, std::string_view file) : text_(text), file_(file) {
  next_ = scan();
}

Token Lexer::take() {
  last_line_ = next_.line;
  return std::exchange(next_, scan());
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (accept(text)) return;
  if (text == ";" && next_.line != last_line_ && !at(Token::Kind::end)) {
    bad_input("{}:{}: expected ';' at the end of the line", file_, last_line_);
  }
  fail_expecting(fmt::format("'{}'", text));
}

std::string_view Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) fail_expecting(what);
  return take().text;
}

void Lexer::fail(std::string_view message) const {
  bad_input("{}:{}: {}", file_, next_.line, message);
}

void Lexer::fail_expecting(std::string_view what) const {
  if (at(Token::Kind::end)) fail(fmt::format("expected {}, but the file ends", what));
  fail(fmt::format("expected {}, not '{:.60}'", what, next_.text));
}

void Lexer::refuse(std::string_view feature) const {
  unsupported("{}:{}: {} is not supported", file_, next_.line, feature);
}

void Lexer::skip_blanks() {
  while (at_ < text_.size()) {
    const char next = text_[at_];
    if (next == ' ' || (next >= '\t' && next <= '\r')) {
      line_ += next == '\n' ? 1 : 0;
      ++at_;
      continue;
    }
    if (next != '/' && next != '.') return;
    const std::string_view rest = text_.substr(at_);
    std::size_t length = 0;
    if (rest.starts_with("//")) {
      length = std::min(rest.find('\n'), rest.size());
      if (rest.starts_with("// begin inline asm")) is_in_inline_assembly_ = true;
      if (rest.starts_with("// end inline asm")) is_in_inline_assembly_ = false;
    } else if (rest.starts_with("/*")) {
      length = rest.find("*/", 2);
      if (length == std::string_view::npos)
        bad_input("{}:{}: this comment never ends", file_, line_);
      length += 2;
    } else if (constexpr std::string_view kEnd = ".source_end"; rest.starts_with(".source_begin")) {
      length = rest.find(kEnd);  // Embedded source text, which is not PTX.
      if (length == std::string_view::npos)
        bad_input("{}:{}: this .source_begin has no .source_end", file_, line_);
      length += kEnd.size();
    } else {
      return;
    }
    line_ += static_cast<int>(std::count(rest.begin(), rest.begin() + length, '\n'));
    at_ += length;
  }
}

std::size_t Lexer::name_end(std::size_t from, bool dotted) const {
  while (from < text_.size()) {
    // The last colon of .sp::2:4 is part of the name.
    const bool is_ratio = text_[from] == ':' && from >= 5 && text_.substr(from - 5, 4) == "sp::";
    if (is_name_part(text_[from]) || (dotted && (text_[from] == '.' || is_ratio))) {
      ++from;
    } else if (text_[from] == ':' && text_.substr(from, 2) == "::") {
      from += 2;
    } else {
      break;
    }
  }
  return from;
}

std::size_t Lexer::number_end() const {
  const std::size_t end = name_end(at_, true);
  const std::string_view digits = text_.substr(at_, end - at_);
  const bool open_exponent = one_of(digits.back(), {'e', 'E'}) &&
                             digits.find_first_not_of("0123456789.") == digits.size() - 1;
  return open_exponent && end < text_.size() && one_of(text_[end], {'+', '-'})
             ? name_end(end + 1, false)
             : end;
}

Token Lexer::scan() {
  skip_blanks();
  if (at_ == text_.size()) return {Token::Kind::end, "", line_};
  const auto token = [&](Token::Kind kind, std::size_t end) {
    const std::size_t start = std::exchange(at_, end);
    return Token{kind, text_.substr(start, end - start), line_};
  };
  const char first = text_[at_];
  const bool name_follows = at_ + 1 < text_.size() && is_name_part(text_[at_ + 1]);
  // ".5" is a number, but ".5d" is a modifier.
  const bool is_fraction =
      first == '.' && name_follows && is_digit(text_[at_ + 1]) &&
      text_.substr(at_, name_end(at_ + 1, false) - at_).find_first_not_of(".0123456789eE") ==
          std::string_view::npos;
  if (is_digit(first) || is_fraction) return token(Token::Kind::number, number_end());
  if (is_name_part(first) || (first == '%' && name_follows))
    return token(Token::Kind::word, name_end(at_ + 1, true));
  if (first == '.' && name_follows) return token(Token::Kind::directive, name_end(at_ + 1, false));
  if (first == '"') {
    const std::size_t end = text_.find_first_of("\"\n", ++at_);
    if (end == std::string_view::npos || text_[end] != '"')
      bad_input("{}:{}: this string never ends", file_, line_);
    const Token string = token(Token::Kind::string, end);
    ++at_;
    return string;
  }
  if (first != ',' &&
      one_of(text_.substr(at_, 2), {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"})) {
    return token(Token::Kind::symbol, at_ + 2);
  }
  if (first == '#')
    bad_input("{}:{}: '#' is for the C preprocessor: run cpp on the file first", file_, line_);
  if (first <= ' ' || first > '~') {
    bad_input("{}:{}: byte {:#04x} cannot be in PTX, which is ASCII text", file_, line_,
              static_cast<u8>(first));
  }
  return token(Token::Kind::symbol, at_ + 1);
}

}  // namespace tcsim::ptx
