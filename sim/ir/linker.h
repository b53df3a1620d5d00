// Finds what a kernel can reach, and gives every name a slot or an address.
#pragma once

#include <map>

#include "sim/ir/kernel.h"

namespace tcsim::ir {

/// Where a module's .global and .const variables and its functions are.
struct StaticAddresses {
  const ptx::Module* module = nullptr;
  /// Keyed by a ptx::Variable or a ptx::Function. A variable's address is in its own state space.
  std::unordered_map<const void*, u64> of{};
  u64 constant_bank = 0;
};

/// Puts a variable at the next aligned place from `end`, and moves `end` past it.
u64 place(const ptx::Variable& variable, u64& end);

/// What a name means where it is used.
struct Symbol {
  const ptx::Variable* variable = nullptr;
  u64 number = 0;  ///< For a register declared as %r<N>, its index: the 3 of %r3.
  const ptx::Label* label = nullptr;
  const ptx::TargetList* targets = nullptr;
  const ptx::Function* function = nullptr;

  bool is_register() const { return variable != nullptr && variable->space == Space::reg; }
  explicit operator bool() const {
    return variable != nullptr || label != nullptr || targets != nullptr || function != nullptr;
  }
};

class Linker {
 public:
  /// Lists the functions of `kernel`, and lays out its parameters and its shared memory.
  Linker(const StaticAddresses& statics, const ptx::Function& source, Kernel& kernel);

  const ptx::Module& module() const { return module_; }
  Symbol lookup(const ptx::Function& function, int scope, std::string_view name) const;

  /// Gives a function its frame and its parameters' locations. This must precede its decoding.
  void lay_out_frame(Function& function);

  /// A variable's address in its own space; for a frame's variable, within the frame.
  u64 address_of(const ptx::Variable& variable) const { return kernel_.addresses.at(&variable); }
  u64 address_of(const ptx::Function& function) const { return statics_.of.at(&function); }
  bool is_kernel_parameter(const ptx::Variable& variable) const {
    return kernel_.is_kernel_parameter(variable);
  }

  Slot slot_of(const Symbol& reg);
  Slot constant(u64 value, int words);

 private:
  void find_reachable();
  std::vector<Symbol> references(const Symbol& from) const;
  void lay_out_parameters();
  void lay_out_variables();
  Symbol lookup_in_module(std::string_view name) const;

  const StaticAddresses& statics_;
  const ptx::Module& module_;
  const ptx::Function& source_;
  Kernel& kernel_;

  std::vector<const ptx::Variable*> variables_;
  std::map<std::pair<const ptx::Variable*, u64>, Slot> registers_;
  std::map<std::pair<u64, int>, Slot> constants_;
};

}  // namespace tcsim::ir
