// A kernel that is built from a few lines of PTX, for unit tests below sim/launch.
#pragma once

#include <fmt/format.h>

#include "sim/isa/build_program.h"
#include "sim/machine/cluster.h"
#include "sim/machine/statics.h"

namespace tcsim::sim {

/// The kernel has one parameter, `data`, and the registers %p0, %h0, %r0, %f0 and %rd0 upwards.
class BuiltKernel {
 public:
  explicit BuiltKernel(std::string_view body, std::string_view declarations = "",
                       const BuildOptions& options = {})
      : text_(fmt::format(".version 8.8\n.target sm_100a\n.address_size 64\n{}\n"
                          ".entry test(.param .u64 data) {{\n"
                          ".reg .pred %p<8>; .reg .b16 %h<16>; .reg .b32 %r<32>;\n"
                          ".reg .f32 %f<16>; .reg .b64 %rd<16>;\n{}\n}}",
                          declarations, body)),
        module_(ptx::parse(text_, "test.ptx")),
        statics_(module_, memory_),
        program_(build_program(statics_.addresses(), *module_.find_function("test"), Arch::sm_100a,
                               options)) {}

  const Program& program() const { return *program_; }
  /// An instruction of the kernel itself, by its place in `body`.
  const ir::Instruction& operator[](std::size_t index) const {
    return program_->kernel().instructions.at(index);
  }
  /// The slot of the kernel's register with this name.
  Slot slot(std::string_view name) const {
    for (const ir::Instruction& instruction : program_->kernel().instructions) {
      const auto found = std::ranges::find(instruction.operands, name, &ir::Operand::name);
      if (found != instruction.operands.end()) return found->slot;
    }
    throw std::out_of_range(std::string(name));
  }

  /// Runs one CTA, with `data` pointing to the given bytes.
  void run(u32 threads, std::span<std::byte> data, const ListenerFactory& listener = {}) {
    u64 address = memory_.add("data", data).address;
    const RunOptions options{.threads = 1, .check = false};
    Grid grid({*program_,
               {.block = {threads, 1, 1}},
               std::as_writable_bytes(std::span(&address, 1)),
               memory_},
              options, listener);
    Cluster cluster(grid, 0);
    while (cluster.take_turn() != Cluster::Turn::finished) {
    }
  }

 private:
  std::string text_;
  ptx::Module module_;
  GlobalMemory memory_;
  Statics statics_;
  std::unique_ptr<const Program> program_;
};

}  // namespace tcsim::sim
