// PTX text as tokens.
#pragma once

#include <string_view>

#include "base/base.h"

namespace tcsim::ptx {

struct Token {
  enum class Kind {
    end,
    word,       ///< A name or an opcode, with any dotted parts: %tid.x, ld.shared::cta.b32
    directive,  ///< .reg, with its dot
    number,
    string,  ///< The text excludes the quotes.
    symbol,
  };

  Kind kind = Kind::end;
  std::string_view text;
  int line = 1;
};

/// Splits PTX into tokens, with one token of lookahead.
class Lexer {
 public:
  /// `file` names the text in messages. Both must outlive the lexer.
  Lexer(std::string_view text, std::string_view file);

  const Token& peek() const { return next_; }
  bool at(Token::Kind kind) const { return next_.kind == kind; }
  bool at(std::string_view text) const { return next_.text == text && !at(Token::Kind::string); }
  Token take();
  /// Takes the next token if it is `text`.
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Takes a token of this kind, or throws an error that says that `what` was expected.
  std::string_view expect(Token::Kind kind, std::string_view what);

  /// Whether the next token is between the comments that LLVM puts around inline assembly.
  bool is_in_inline_assembly() const { return is_in_inline_assembly_; }

  /// "kernel.ptx:12", for the next token.
  std::string place() const { return fmt::format("{}:{}", file_, next_.line); }
  /// Throws an InputError at the next token's line.
  [[noreturn]] void fail(std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;
  /// Throws an UnsupportedError at the next token's line.
  [[noreturn]] void refuse(std::string_view feature) const;

 private:
  void skip_blanks();
  Token scan();
  std::size_t name_end(std::size_t from, bool dotted) const;
  std::size_t number_end() const;

  std::string_view text_;
  std::string_view file_;
  std::size_t at_ = 0;
  int line_ = 1;
  int last_line_ = 1;
  bool is_in_inline_assembly_ = false;
  Token next_;
};

}  // namespace tcsim::ptx
