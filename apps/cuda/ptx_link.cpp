// Each module is cut into its top-level declarations, which are copied as text. On the way, file
// numbers and clashing internal names are replaced. PTX wants a name declared before it is used,
// and only once, so the result has the prototypes of all functions, then each variable after those
// that its initialiser names, then the bodies.
#include "apps/cuda/ptx_link.h"

#include <charconv>
#include <map>
#include <set>

#include "sim/ptx/lexer.h"
#include "sim/ptx/module.h"

namespace tcsim::cuda {
namespace {

using ptx::Token;

/// In rising order of strength: of two declarations with one name, the stronger is kept.
enum class Linkage { declared, weak, strong, internal };

struct Declaration {
  std::size_t module = 0;
  std::string_view text{};       ///< The whole declaration.
  std::string_view prototype{};  ///< For a function, the text before the body or the semicolon.
  std::string_view name{};
  Linkage linkage = Linkage::internal;
  bool is_kernel = false;
  bool is_defined = true;
  std::vector<std::string_view> mentioned{};  ///< The names in a variable's initialiser.
};

struct Unit {
  std::pair<u64, u64> version;
  ref::Target target;
  std::map<std::string_view, std::string> renamed;
  u64 first_file = 0;
};

const char* end_of(const Token& token) {
  return token.text.data() + token.text.size() + (token.kind == Token::Kind::string ? 1 : 0);
}

u64 number_in(std::string_view text) {
  u64 value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

Unit read_header(ptx::Lexer& lexer) {
  lexer.expect(".version");
  const std::string_view version = lexer.expect(Token::Kind::number, "a version number");
  Unit unit{{number_in(version), number_in(version.substr(version.find('.') + 1))}, {}, {}};
  lexer.expect(".target");
  do {
    const std::string_view word = lexer.expect(Token::Kind::word, "a target");
    if (word.starts_with("sm_")) unit.target = ref::parse_target(word);
  } while (lexer.accept(","));
  if (lexer.accept(".address_size")) lexer.expect("64");
  return unit;
}

/// Skips to the bracket that closes one that was just opened, and returns the closing token.
Token skip_bracket(ptx::Lexer& lexer, std::string_view open, std::string_view close) {
  for (int depth = 1;; lexer.take()) {
    if (lexer.at(Token::Kind::end)) lexer.fail_expecting(close);
    depth += static_cast<int>(lexer.at(open)) - static_cast<int>(lexer.at(close));
    if (depth == 0) return lexer.take();
  }
}

class TextLinker {
 public:
  void add(std::string_view text) {
    const std::string name = fmt::format("PTX module {}", units_.size() + 1);
    ptx::Lexer lexer(ptx::trim(text), name);
    units_.push_back(read_header(lexer));
    units_.back().first_file = files_;
    while (!lexer.at(Token::Kind::end)) {
      if (lexer.at(".file")) {
        read_file(lexer);
      } else if (lexer.at(".section")) {
        read_section(lexer);
      } else {
        read_declaration(lexer);
      }
    }
  }

  std::string join() && {
    resolve();
    const auto rank = [](const Unit& unit) {
      return std::pair(unit.target.sm, unit.target.suffix != 0);
    };
    const auto [major, minor] = std::ranges::max_element(units_, {}, &Unit::version)->version;
    joined_ = fmt::format(".version {}.{}\n.target {}\n.address_size 64\n", major, minor,
                          ref::to_string(std::ranges::max_element(units_, {}, rank)->target));
    std::erase_if(kept_,
                  [&](const Declaration* entry) { return chosen_.at(name_of(*entry)) != entry; });
    for (const Declaration* entry : kept_) {
      if (!entry->prototype.empty() && (!entry->is_kernel || !entry->is_defined))
        copy(entry->module, entry->prototype, ";\n");
    }
    for (const Declaration* entry : kept_) copy_variable(*entry, 0);
    for (const Declaration* entry : kept_) {
      if (!entry->prototype.empty() && entry->is_defined) copy(entry->module, entry->text, "\n");
    }
    for (const auto& [module, text] : trailers_) copy(module, text, "\n");
    return std::move(joined_);
  }

 private:
  std::size_t current() const { return units_.size() - 1; }

  void read_file(ptx::Lexer& lexer) {
    const char* start = lexer.take().text.data();
    if (!lexer.at(Token::Kind::number)) lexer.fail_expecting("a file number");
    Token last = lexer.take();
    files_ = std::max(files_, units_.back().first_file + number_in(last.text) + 1);
    while (lexer.at(Token::Kind::string) || lexer.at(Token::Kind::number) || lexer.at(","))
      last = lexer.take();
    trailers_.emplace_back(current(), std::string_view(start, end_of(last)));
  }

  /// Drops every debug section but .debug_str, whose labels `.loc` uses to name inlined functions.
  void read_section(ptx::Lexer& lexer) {
    const char* start = lexer.take().text.data();
    const bool has_names = lexer.take().text == ".debug_str";
    lexer.expect("{");
    while (!lexer.at("}") && !lexer.at(Token::Kind::end)) {
      const Token token = lexer.take();
      if (has_names && lexer.at(":")) rename(current(), token.text);
    }
    const char* end = end_of(lexer.peek());
    lexer.expect("}");
    if (has_names) trailers_.emplace_back(current(), std::string_view(start, end));
  }

  void read_declaration(ptx::Lexer& lexer) {
    const Token first = lexer.peek();
    Declaration entry{current()};
    entry.linkage = first.text == ".visible"                   ? Linkage::strong
                    : first.text == ".extern"                  ? Linkage::declared
                    : one_of(first.text, {".weak", ".common"}) ? Linkage::weak
                                                               : Linkage::internal;
    bool is_function = false;
    while (!lexer.at(";") && !(is_function && lexer.at("{"))) {
      if (lexer.at(Token::Kind::end)) lexer.fail_expecting("';'");
      const Token token = lexer.take();
      is_function |= one_of(token.text, {".func", ".entry"});
      entry.is_kernel |= token.text == ".entry";
      if (token.text == "(" && (is_function || entry.name.empty())) skip_bracket(lexer, "(", ")");
      if (token.text == ".pragma" && is_function) {
        while (!lexer.at(Token::Kind::end) && lexer.take().text != ";") {
        }
      }
      if (token.kind != Token::Kind::word) continue;
      (entry.name.empty() ? entry.name : entry.mentioned.emplace_back()) = token.text;
    }
    if (is_function) entry.prototype = {first.text.data(), lexer.peek().text.data()};
    entry.is_defined = is_function ? lexer.at("{") : entry.linkage != Linkage::declared;
    const Token last = lexer.accept("{") ? skip_bracket(lexer, "{", "}") : lexer.take();
    entry.text = {first.text.data(), end_of(last)};
    if (first.text == ".alias") {
      trailers_.emplace_back(current(), entry.text);
    } else if (!entry.name.empty()) {
      declarations_.push_back(std::move(entry));
    }
  }

  void rename(std::size_t module, std::string_view name) {
    units_[module].renamed[name] = fmt::format("{}${}", name, module);
  }

  std::string_view name_in(std::size_t module, std::string_view name) const {
    const auto found = units_[module].renamed.find(name);
    return found == units_[module].renamed.end() ? name : found->second;
  }
  std::string_view name_of(const Declaration& entry) const {
    return name_in(entry.module, entry.name);
  }

  /// Chooses one declaration for each name.
  void resolve() {
    std::map<std::string_view, std::set<std::size_t>> users;
    for (const Declaration& entry : declarations_) users[entry.name].insert(entry.module);
    for (const Declaration& entry : declarations_) {
      if (entry.linkage == Linkage::internal && entry.is_defined && users[entry.name].size() > 1)
        rename(entry.module, entry.name);
    }
    const auto rank = [](const Declaration* entry) {
      return entry->is_defined ? entry->linkage : Linkage::declared;
    };
    for (const Declaration& entry : declarations_) {
      const Declaration*& chosen = chosen_[name_of(entry)];
      if (chosen != nullptr && rank(chosen) == Linkage::strong && rank(&entry) == Linkage::strong)
        bad_input("'{}' is defined in two of the PTX modules that are linked", entry.name);
      if (chosen == nullptr || rank(&entry) > rank(chosen)) chosen = kept_.emplace_back(&entry);
    }
  }

  /// Copies the variables that an initialiser names, and then the variable itself.
  void copy_variable(const Declaration& entry, int depth) {
    constexpr int kMostDepth = 10'000;  // Deeper recursion could overflow the stack.
    if (depth > kMostDepth)
      unsupported("over {} variables' initialisers name one another in a chain", kMostDepth);
    if (!entry.prototype.empty() || !copied_.insert(&entry).second) return;
    for (const std::string_view name : entry.mentioned) {
      const auto found = chosen_.find(name_in(entry.module, name));
      if (found != chosen_.end()) copy_variable(*found->second, depth + 1);
    }
    copy(entry.module, entry.text, "\n");
  }

  void copy(std::size_t module, std::string_view text, std::string_view ending) {
    const char* done = text.data();
    std::string_view previous;
    for (ptx::Lexer lexer(text, "PTX"); !lexer.at(Token::Kind::end);) {
      const Token token = lexer.take();
      const bool is_file =
          one_of(std::exchange(previous, token.text), {".file", ".loc", "inlined_at"});
      if (!is_file &&
          (token.kind != Token::Kind::word || !units_[module].renamed.contains(token.text)))
        continue;
      joined_.append(std::exchange(done, end_of(token)), token.text.data());
      joined_ += is_file ? std::to_string(units_[module].first_file + number_in(token.text))
                         : units_[module].renamed.at(token.text);
    }
    joined_.append(done, text.data() + text.size());
    joined_ += ending;
  }

  std::vector<Unit> units_;
  std::vector<Declaration> declarations_;
  std::vector<std::pair<std::size_t, std::string_view>> trailers_;  ///< Files, sections, aliases.
  std::map<std::string_view, const Declaration*> chosen_;
  std::vector<const Declaration*> kept_;  ///< In source order.
  std::set<const Declaration*> copied_;
  u64 files_ = 0;
  std::string joined_;
};

}  // namespace

std::string link_ptx(std::span<const std::string> modules) {
  if (modules.empty()) bad_input("there is no PTX to link");
  if (modules.size() == 1) return modules[0];
  TextLinker linker;
  for (const std::string& text : modules) linker.add(text);
  return std::move(linker).join();
}

ref::Target target_of(std::string_view ptx) {
  ptx::Lexer lexer(ptx::trim(ptx), "PTX");
  return read_header(lexer).target;
}

}  // namespace tcsim::cuda
