// What all the kernels of a module share: its variables in global and constant memory, and the
// addresses of its functions.
#pragma once

#include <unordered_map>

#include "sim/machine/global_memory.h"
#include "sim/ptx/module.h"

namespace tcsim::sim {

class Statics {
 public:
  /// Allocates the variables, and gives them their first values. The same module in a new memory
  /// gets the same addresses, unless `managed` says that the host reaches .managed variables.
  Statics(const ptx::Module& module, GlobalMemory& memory,
          GlobalMemory::Reach managed = GlobalMemory::Reach::device);
  Statics(const Statics&) = delete;
  Statics& operator=(const Statics&) = delete;
  ~Statics();

  const ptx::Module& module() const { return module_; }
  u64 constant_bank() const { return constant_bank_; }
  /// In the variable's own space.
  u64 address_of(const ptx::Variable& variable) const { return addresses_.at(&variable); }
  u64 address_of(const ptx::Function& function) const { return addresses_.at(&function); }
  /// Where a copy to or from a variable goes. Throws InputError if there is none of that name.
  Allocation place_of(std::string_view name) const;

 private:
  Allocation place_of(const ptx::Variable& variable) const;
  u64 initial_value(const ptx::Operand& value, ptx::Type type) const;
  void initialize(const ptx::Variable& variable) const;

  const ptx::Module& module_;
  GlobalMemory& memory_;
  std::vector<const ptx::Variable*> variables_;
  std::unordered_map<const void*, u64> addresses_;
  u64 constant_bank_ = 0;
};

/// Puts a variable at the next aligned place from `end`, and moves `end` past it.
u64 place(const ptx::Variable& variable, u64& end);

}  // namespace tcsim::sim
