// The structure of a module: directives, functions, blocks and statements.
#include <charconv>

#include "base/files.h"
#include "sim/ptx/operand_parser.h"
#include "sim/ptx/variable_parser.h"

namespace tcsim::ptx {
namespace {

using TokenKind = Token::Kind;
constexpr u64 kAnyCount = ~u64{0};

/// Decodes a file name. Compilers double a backslash, and write a byte outside ASCII as three octal
/// digits.
std::string unescape(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view digits = text.substr(at + 1, 3);
    u8 byte = text[at];
    if (byte == '\\' && digits.starts_with('\\')) {
      ++at;
    } else if (byte == '\\' && digits.size() == 3 &&
               digits.find_first_not_of("01234567") == std::string_view::npos) {
      std::from_chars(digits.begin(), digits.end(), byte, 8);
      at += 3;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

/// Finds a source file within `folders`, by a name that is relative to the working directory or to
/// one of the folders. Returns an empty string if the name leads elsewhere.
std::string find_within(std::span<const std::filesystem::path> folders, const std::string& name) {
  for (std::size_t i = 0; i <= folders.size(); ++i) {
    const std::filesystem::path path = i == 0 ? name : (folders[i - 1] / name).native();
    if (std::error_code absent; exists(path, absent) && io::is_below(path, folders)) return path;
  }
  return "";
}

class Parser {
 public:
  Parser(std::string_view text, std::string_view file) : lexer_(trim(text), file) {
    module_.file = file;
  }

  Module run() && {
    header();
    try {
      while (!lexer_.at(TokenKind::end)) {
        if (!skippable()) declaration();
      }
    } catch (const InputError& error) {
      if (lexer_.at(TokenKind::directive) && !at_declaration(lexer_))
        module_.refuse_if_newer(error);
      throw;
    }
    return std::move(module_);
  }

 private:
  void header() {
    if (!lexer_.accept(".version")) lexer_.fail_expecting(".version, which begins a PTX module");
    module_.version = version();
    lexer_.expect(".target");
    do {
      if (!lexer_.at(TokenKind::word)) lexer_.fail_expecting("a target");
      const Token target = lexer_.take();
      module_.fuses &= target.text != "debug";
      if (one_of(target.text, {"debug", "texmode_unified", "texmode_independent"})) continue;
      module_.target = with_context([&] { return fmt::format("{}:{}", module_.file, target.line); },
                                    [&] { return ref::parse_target(target.text); });
    } while (lexer_.accept(","));
    if (module_.target.sm == 0) lexer_.fail(".target must name an architecture");
    if (!lexer_.accept(".address_size")) return;
    if (lexer_.at("32")) lexer_.refuse(".address_size 32");
    lexer_.expect("64");
  }

  int version() {
    const std::string_view text = lexer_.peek().text;
    const std::vector<std::string_view> parts = split(text, '.');
    if (parts.size() != 2 || text.size() > 5 || parts[0].empty() || parts[1].empty() ||
        text.find_first_not_of("0123456789.") != std::string_view::npos)
      lexer_.fail_expecting("a version number such as 8.7");
    lexer_.take();
    return 10 * std::stoi(std::string(parts[0])) + std::min(9, std::stoi(std::string(parts[1])));
  }

  /// Consumes a debug directive or a pragma, if one is next. Neither changes what the code does.
  bool skippable() {
    if (lexer_.accept(".file")) {
      const u64 index = parse_count(lexer_, kAnyCount);
      do {  // clang may put a directory first.
        module_.source_files[index] = unescape(lexer_.expect(TokenKind::string, "a file name"));
      } while (lexer_.at(TokenKind::string));
      while (lexer_.accept(",")) parse_count(lexer_, kAnyCount);
    } else if (lexer_.accept(".loc")) {
      location();
    } else if (lexer_.accept(".loc_intermediate")) {
      file_line_column();
    } else if (lexer_.accept(".section")) {
      lexer_.take();
      skip_braces();
    } else if (lexer_.accept(".nv_intermediate_source_section") ||
               lexer_.accept(".metadata_section")) {
      skip_braces();
    } else if (lexer_.accept(".language")) {
      do {
        if (!lexer_.at(TokenKind::string) && !lexer_.at(TokenKind::number))
          lexer_.fail_expecting("a language");
        lexer_.take();
      } while (lexer_.accept(","));
    } else if (lexer_.accept(".pragma")) {
      do {
        lexer_.expect(TokenKind::string, "a string");
      } while (lexer_.accept(","));
      lexer_.expect(";");
    } else {
      return false;
    }
    return true;
  }

  void skip_braces() {
    lexer_.expect("{");
    for (u64 depth = 1; depth != 0; lexer_.take()) {
      if (lexer_.at(TokenKind::end)) lexer_.fail_expecting("'}'");
      if (lexer_.at("{")) ++depth;
      if (lexer_.at("}")) --depth;
    }
  }

  std::array<u64, 3> file_line_column() {
    return {parse_count(lexer_, kAnyCount), parse_count(lexer_, kAnyCount),
            parse_count(lexer_, kAnyCount)};
  }

  /// Within inline assembly, LLVM adds one to the statement's source line for each line of the
  /// assembly, which may run far past the statement. So the statement's own location stays.
  void location() {
    const bool is_counted = lexer_.is_in_inline_assembly() && location_ != -1;
    const auto place = file_line_column();
    Location location{place[0], place[1]};
    if (lexer_.accept(",")) {
      lexer_.expect("function_name");
      if (lexer_.at(TokenKind::word) || lexer_.at(TokenKind::directive)) lexer_.take();
      if (lexer_.accept("+")) parse_count(lexer_, kAnyCount);
      lexer_.expect(",");
      lexer_.expect("inlined_at");
      const auto caller = file_line_column();
      const auto known = latest_locations_.find(caller);
      location.inlined_at =
          known != latest_locations_.end() ? known->second : add({caller[0], caller[1]});
    }
    if (!is_counted) location_ = latest_locations_[place] = add(location);
  }

  int add(const Location& location) {
    module_.locations.push_back(location);
    return static_cast<int>(module_.locations.size()) - 1;
  }

  void declaration() {
    if (lexer_.accept(".alias")) {
      const std::string_view alias = lexer_.expect(TokenKind::word, "a name");
      lexer_.expect(",");
      module_.aliases[alias] = lexer_.expect(TokenKind::word, "a name");
      return lexer_.expect(";");
    }
    bool is_extern = false;
    while (one_of(lexer_.peek().text, {".extern", ".visible", ".weak", ".common"}))
      is_extern |= lexer_.take().text == ".extern";
    if (lexer_.at(".entry") || lexer_.at(".func")) return function();
    if (!at_declaration(lexer_)) lexer_.fail_expecting("a function or a variable");
    if (one_of(lexer_.peek().text, {".reg", ".local", ".param"})) {
      lexer_.fail(fmt::format("{} variables belong inside a function", lexer_.peek().text));
    }
    for (Variable& variable : parse_variables(lexer_)) {
      variable.is_extern = is_extern;
      const auto [entry, added] = module_.variables.try_emplace(variable.name, variable);
      if (added || is_extern) continue;
      if (!entry->second.is_extern) redeclared(variable.name, variable.line);
      entry->second = std::move(variable);
    }
  }

  [[noreturn]] void redeclared(std::string_view name, int line) const {
    bad_input("{}:{}: '{}' is declared twice", module_.file, line, name);
  }

  void function() {
    Function function;
    function.line = lexer_.peek().line;
    function.is_kernel = lexer_.take().text == ".entry";
    function.scopes.emplace_back();
    if (!function.is_kernel) function.result_count = parameters(function);
    function.name = lexer_.expect(TokenKind::word, "the function's name");
    function.parameter_count = parameters(function);
    while (attribute(function) || skippable()) {
    }
    function.is_defined = lexer_.accept("{");
    if (function.is_defined) {
      location_ = -1;
      block(function, 0, 1);
    } else {
      lexer_.accept(";");
    }
    Function& entry = module_.functions[function.name];
    if (entry.is_defined && function.is_defined) redeclared(function.name, function.line);
    if (!entry.is_defined) entry = std::move(function);
  }

  std::size_t parameters(Function& function) {
    const std::size_t before = function.variables.size();
    if (!lexer_.accept("(") || lexer_.accept(")")) return 0;
    do {
      declare(function, 0, parse_parameter(lexer_));
    } while (lexer_.accept(","));
    lexer_.expect(")");
    return function.variables.size() - before;
  }

  Dim3 dimensions() {
    Dim3 dims{1, 1, 1};
    for (u32& extent : dims) {
      extent = static_cast<u32>(parse_count(lexer_, 1 << 20));
      if (!lexer_.accept(",")) break;
    }
    return dims;
  }

  bool attribute(Function& function) {
    if (lexer_.accept(".reqntid")) {
      function.required_block = dimensions();
    } else if (lexer_.accept(".maxntid")) {
      function.largest_block = dimensions();
    } else if (lexer_.accept(".reqnctapercluster")) {
      function.required_cluster = dimensions();
    } else if (lexer_.accept(".maxclusterrank")) {
      function.largest_cluster = dimensions()[0];
    } else if (lexer_.accept(".explicitcluster")) {
      function.needs_cluster = true;
    } else if (lexer_.accept(".blocksareclusters")) {
      function.grid_counts_clusters = true;
    } else if (lexer_.accept(".maxnreg")) {
      function.most_registers = static_cast<u32>(parse_count(lexer_, ~u32{0}));
    } else if (lexer_.accept(".minnctapersm") || lexer_.accept(".maxnctapersm")) {
      function.resident_ctas = static_cast<u32>(parse_count(lexer_, 1 << 20));
    } else if (lexer_.accept(".minperctamemory")) {
      function.cta_memory_bytes = round_up<u64>(parse_count(lexer_, ~u32{1023}), 1024);
    } else if (one_of(lexer_.peek().text, {".abi_preserve", ".abi_preserve_control"})) {
      lexer_.take();
      parse_count(lexer_, kAnyCount);
    } else {
      return lexer_.accept(".noreturn");
    }
    return true;
  }

  void declare(Function& function, int scope, Variable variable) const {
    const VariableIndex index{function.variables.size()};
    Scope& names = function.scopes[scope];
    const bool added = variable.range != 0 ? names.ranges.try_emplace(variable.name, index).second
                                           : names.names.try_emplace(variable.name, index).second;
    if (!added && variable.name != "_") redeclared(variable.name, variable.line);
    function.variables.push_back(std::move(variable));
  }

  /// Parses a block from just after its opening brace, through its closing brace.
  void block(Function& function, int parent, int depth) {
    if (depth > kMaxNesting) lexer_.fail(fmt::format("blocks nest more than {} deep", kMaxNesting));
    const int scope = static_cast<int>(function.scopes.size());
    function.scopes.emplace_back().parent = parent;
    while (!lexer_.accept("}")) {
      if (lexer_.accept("{")) {
        block(function, scope, depth + 1);
      } else if (at_declaration(lexer_)) {
        for (Variable& variable : parse_variables(lexer_))
          declare(function, scope, std::move(variable));
      } else if (!skippable() && !lexer_.accept(";")) {
        statement(function, scope);
      }
    }
  }

  void statement(Function& function, int scope) {
    Statement statement{.line = lexer_.peek().line,
                        .scope = scope,
                        .location = location_,
                        .guard = {},
                        .opcode = {},
                        .operands = {}};
    if (lexer_.accept("@")) {
      statement.guard = Operand{Operand::Kind::name};
      statement.guard->negated = lexer_.accept("!");
      statement.guard->name = lexer_.expect(TokenKind::word, "a predicate");
    }
    const std::string_view word =
        lexer_.expect(TokenKind::word, lexer_.at(TokenKind::end) ? "'}'" : "an instruction");
    if (!statement.guard && lexer_.accept(":")) return label(function, scope, word, statement.line);

    statement.opcode = word;
    while (lexer_.at(TokenKind::directive) &&
           (lexer_.peek().line == statement.line || !at_declaration(lexer_))) {
      statement.opcode += lexer_.take().text;
    }
    if (!lexer_.at(";") && !lexer_.at("}")) {
      do {
        statement.operands.push_back(parse_operand(lexer_, word.starts_with("call")));
      } while (lexer_.accept(","));
    }
    lexer_.expect(";");
    function.statements.push_back(std::move(statement));
  }

  void label(Function& function, int scope, std::string_view name, int line) {
    const auto [entry, added] =
        function.scopes[scope].names.try_emplace(name, Label{function.statements.size()});
    if (!added) redeclared(name, line);
    if (lexer_.accept(".branchtargets") || lexer_.accept(".calltargets")) {
      TargetList& list = entry->second.emplace<TargetList>();
      do {
        list.names.push_back(lexer_.expect(TokenKind::word, "a name"));
      } while (lexer_.accept(","));
      lexer_.expect(";");

    } else if (lexer_.accept(".callprototype")) {
      // The prototype is skipped: a call is checked against the callee's own declaration.
      while (!lexer_.at(";") && !lexer_.at(TokenKind::end)) lexer_.take();
      lexer_.expect(";");
      entry->second.emplace<TargetList>();
    }
  }

  Lexer lexer_;
  Module module_;
  int location_ = -1;
  std::map<std::array<u64, 3>, int> latest_locations_;
};

}  // namespace

Module parse(std::string_view text, std::string_view file, const SourceFolders& sources) {
  Module module = Parser(text, file).run();
  module.fuses &= text.find(kUnfused.substr(0, kUnfused.size() - 1)) == std::string_view::npos;
  for (const auto& [index, name] : module.source_files)
    module.quotable_files[index] = sources ? find_within(*sources, name) : name;
  return module;
}

}  // namespace tcsim::ptx
