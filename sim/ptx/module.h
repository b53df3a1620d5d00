// A PTX module as it was written. The parser knows `opcode.modifiers operands`, but no opcode.
// Names are views of the text, which must outlive the module.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ref/catalogue/chip.h"
#include "sim/ptx/type.h"
#include "tcsim/launch.h"

namespace tcsim::ptx {

struct Operand {
  enum class Kind {
    integer,
    f32,      ///< 0f3F800000
    f64,      ///< 0d... or 1.5
    name,     ///< A register, variable, label or function, plus `value`. The sink is "_".
    address,  ///< [items]
    vector,   ///< {items}
    list,     ///< (items), in a call
    pair,     ///< items[0]|items[1]
  };

  Kind kind = Kind::integer;
  u64 value = 0;
  std::string_view name{};
  std::vector<Operand> items{};
  bool negated = false;  ///< !name
  bool generic = false;  ///< generic(name), in an initialiser
  u64 mask = 0;          ///< 0xff00(name), in an initialiser

  bool is_literal() const { return kind <= Kind::f64; }
};

/// The bits of a literal as a value of `type`.
u64 literal_bits(const Operand& literal, Type type);

struct Variable {
  struct Initializer {
    u64 element;
    Operand value;
  };
  /// Consecutive initial values that are plain integers, as they lie in memory.
  struct InitialBytes {
    u64 offset;
    std::vector<std::byte> bytes;
  };

  std::string_view name;
  int line = 0;
  Space space = Space::reg;
  Type type;
  int width = 1;     ///< .v2 or .v4
  u64 elements = 1;  ///< 0 for name[]
  u64 alignment = 0;
  u64 range = 0;  ///< The 8 of %r<8>.
  bool is_extern = false;
  bool is_managed = false;
  std::vector<InitialBytes> initial_bytes;
  std::vector<Initializer> initializers;  ///< The other initial values.

  bool is_initialized() const { return !initial_bytes.empty() || !initializers.empty(); }
  u64 bytes() const { return elements * width * type.bytes(); }
};

struct Label {
  std::size_t statement;
};

/// The labels of .branchtargets, or the functions of .calltargets. Empty for a .callprototype.
struct TargetList {
  std::vector<std::string_view> names;
};

struct VariableIndex {
  std::size_t index;
};

struct Scope {
  int parent = -1;
  std::unordered_map<std::string_view, std::variant<VariableIndex, Label, TargetList>> names;
  std::unordered_map<std::string_view, VariableIndex>
      ranges;  ///< Declarations such as %r<8>, by prefix.
};

/// A `.loc` directive: the source line of the statements that follow.
struct Location {
  u64 file = 0;
  u64 line = 0;
  int inlined_at = -1;  ///< The location of the call that was inlined, or -1.
};

struct Statement {
  int line = 0;
  int scope = 0;
  int location = -1;
  std::optional<Operand> guard;
  std::string opcode;  ///< With the modifiers, as in "ld.shared.b32".
  std::vector<Operand> operands;

  // Only `call` and `mov` can name a function. Linking must find them before any decoding.
  bool is_call() const { return opcode.starts_with("call"); }
  bool is_move() const { return opcode.starts_with("mov") && operands.size() == 2; }
};

struct Function {
  std::string_view name;
  int line = 0;
  bool is_kernel = false;
  bool is_defined = false;
  std::size_t result_count = 0;
  std::size_t parameter_count = 0;
  std::vector<Variable> variables;  ///< Results, then parameters, then the body's.
  std::vector<Scope> scopes;
  std::vector<Statement> statements;
  std::optional<Dim3> required_block;
  std::optional<Dim3> largest_block;
  std::optional<Dim3> required_cluster;
  std::optional<u32> largest_cluster;
  bool needs_cluster = false;
  bool grid_counts_clusters = false;    ///< .blocksareclusters
  std::optional<u32> most_registers;    ///< .maxnreg
  std::optional<u32> resident_ctas;     ///< .minnctapersm
  std::optional<u64> cta_memory_bytes;  ///< .minperctamemory, rounded up to whole KiB

  /// The most registers that ptxas may give a thread, if the function's directives set a limit.
  std::optional<u32> register_limit() const;
};

/// An error that no later version of PTX can have made legal.
struct UndeclaredName : InputError {
  using InputError::InputError;
};

/// The newest PTX version of which tcsim knows every form, encoded as Module::version is.
constexpr int kKnownVersion = 94;

struct Module {
  std::string file;
  int version = 0;  ///< 87 for PTX 8.7.
  ref::Target target;
  bool fuses = true;  ///< False for the target `debug`, and for text that has kUnfused.
  std::unordered_map<std::string_view, Variable> variables;
  std::map<std::string_view, Function> functions;
  std::unordered_map<std::string_view, std::string_view> aliases;
  std::map<u64, std::string> source_files;    ///< The names in `.file` directives, by index.
  std::map<u64, std::string> quotable_files;  ///< Where each may be read to quote it, or "".
  std::vector<Location> locations;

  /// Rethrows a syntax error as an UnsupportedError if the module's version is newer than
  /// kKnownVersion, because the text may then be a legal new form. Otherwise returns.
  void refuse_if_newer(const InputError& error) const;
  const Function* find_function(std::string_view name) const;
  /// The kernel of that name, or the only one if the name is empty.
  const Function& kernel(std::string_view name) const;
  /// "gemm.cu:88": the innermost place outside a library's headers. Empty if there is no `.loc`.
  std::string source_of(int location) const;
  /// The path from which the line of `source_of` may be quoted, or an empty string.
  std::string quotable_file_of(int location) const;
  /// Every place in the chain of inlined calls, the innermost first.
  std::vector<std::string> inlined_calls(int location) const;
};

/// The line that marks a module which ptxas compiles with -O0, -g or --fmad=false. It then fuses no
/// mul and add.
constexpr std::string_view kUnfused = "\n// ptxas --fmad false\n";

/// Blocks, and brackets within an operand, may nest this deep.
constexpr int kMaxNesting = 256;

/// The folders whose files may be quoted as source, or no limit if absent.
using SourceFolders = std::optional<std::vector<std::filesystem::path>>;

/// `file` names the text in messages. Throws InputError or UnsupportedError.
Module parse(std::string_view text, std::string_view file, const SourceFolders& sources = {});
/// Strips a leading byte-order mark, and trailing NULs and white space.
std::string_view trim(std::string_view text);

}  // namespace tcsim::ptx
