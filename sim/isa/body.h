// What an instruction does when it runs. Its decoder writes the body, and after the passes
// build_program binds it into the program.
#pragma once

#include <string>

#include "sim/isa/build_program.h"
#include "sim/isa/handlers.h"

namespace tcsim::sim {

/// What the instructions of one program share while it is built.
struct BuildContext {
  static constexpr int kTemporaryWords = 16;

  BuildContext(Program& built, ir::Linker& names, const BuildOptions& settings)
      : program(built), linker(names), options(settings) {}

  Program& program;
  ir::Linker& linker;
  const BuildOptions& options;
  const Slot sink = program.allocate(4);
  const Slot temporaries = program.allocate(kTemporaryWords);
  std::unordered_map<std::string, Slot> presets;
  std::unordered_map<std::string, std::shared_ptr<const void>> cache;
  std::unordered_map<std::string_view, u32> opcode_ids;
};

class Body {
 public:
  Body(BuildContext& context, ir::Instruction& instruction)
      : context_(context), instruction_(instruction) {}

  const ir::Instruction& instruction() const { return instruction_; }
  Arch arch() const { return context_.program.arch; }

  /// `run(Warp&, LaneMask)` is called for the lanes whose guard holds, if there are any.
  template <class Run>
  Op& emit(Run run, Flow flow = Flow::plain) {
    return append(flow, handle<Run>, new StateOf<Run>(std::move(run)));
  }
  /// emit() for a hot step, which is compiled for each vector unit. See handlers.h.
  template <class Run>
  Op& emit_vectorised(Run run, Flow flow = Flow::plain) {
    if constexpr (std::is_empty_v<Run> &&
                  std::is_invocable_v<Run, Portable, const Op&, Warp&, LaneMask>) {
      Op& op = append(flow, vector_handler<Run>());
      op.forwarded = forwarded_handlers<Run>();
      return op;
    } else {
      return append(flow, vector_handler<Run>(), new StateOf<Run>(std::move(run)));
    }
  }
  void emit_branch() { append(Flow::branch); }
  void emit_collective(Collective collective);
  /// Defers the rest of a body until the passes have run, for code that depends on their results.
  void emit_after_passes(std::function<void(Body&)> rest) { rest_.push_back(std::move(rest)); }

  Slot constant(u64 value, int words = 1) { return context_.linker.constant(value, words); }
  /// A slot for a value that lives no longer than the instruction.
  Slot temporary(int words);
  /// The slot for results that nothing reads.
  Slot sink() const { return context_.sink; }
  /// The slot that `preset` fills. Presets with the same key share one.
  Slot preset(const std::string& key, Preset preset);
  /// Registers evidence. The body calls mark() when it runs, and the report then lists the
  /// evidence.
  const EvidenceUse& evidence(const Evidence& evidence);
  /// Whether ptxas knows an operand's value. Only after the passes.
  bool is_constant(std::size_t position) const;

  /// Lets the register that a mov of a literal writes share the literal's slots, if nothing else
  /// writes it. Only after the passes.
  bool alias_to_literal(Slot to, Slot literal, int words);

  /// An object that instructions with the same key share, made on first use.
  template <class T, class Make>
  std::shared_ptr<const T> cached(const std::string& key, Make make) {
    std::shared_ptr<const void>& entry = context_.cache[key];
    if (!entry) entry = std::make_shared<const T>(make());
    return std::static_pointer_cast<const T>(entry);
  }

  /// Appends the body's ops to the program.
  void bind() &&;

 protected:
  BuildContext& context_;
  ir::Instruction& instruction_;

 private:
  /// The op owns `state`.
  Op& append(Flow flow, Handler handler = nullptr, const OpState* state = nullptr);

  std::vector<Op> ops_;
  std::vector<std::function<void(Body&)>> rest_;
  int temporary_words_ = 0;
};

}  // namespace tcsim::sim
