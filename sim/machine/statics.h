// What all the kernels of a module share: its variables in global and constant memory, and the
// addresses of its functions.
#pragma once

#include <unordered_map>

#include "sim/ir/linker.h"
#include "sim/machine/global_memory.h"

namespace tcsim::sim {

class Statics {
 public:
  /// Allocates and initialises the variables. A module gets the same addresses in every new
  /// GlobalMemory, unless `managed` puts its .managed variables at host addresses.
  Statics(const ptx::Module& module, GlobalMemory& memory,
          GlobalMemory::Reach managed = GlobalMemory::Reach::device);
  Statics(const Statics&) = delete;
  Statics& operator=(const Statics&) = delete;
  ~Statics();

  const ir::StaticAddresses& addresses() const { return addresses_; }
  /// The address in the variable's own state space.
  u64 address_of(const ptx::Variable& variable) const { return addresses_.of.at(&variable); }
  u64 address_of(const ptx::Function& function) const { return addresses_.of.at(&function); }
  /// The bytes of a variable, for copies. Throws InputError if there is no variable of that name.
  Allocation place_of(std::string_view name) const;
  /// Gives the variables their first values again. As on a card, .managed variables keep theirs.
  void reset() const;

 private:
  Allocation place_of(const ptx::Variable& variable) const;
  u64 initial_value(const ptx::Operand& value, ptx::Type type) const;
  void initialize(const ptx::Variable& variable) const;

  const ptx::Module& module_;
  GlobalMemory& memory_;
  std::vector<const ptx::Variable*> variables_;
  ir::StaticAddresses addresses_{&module_};
};

}  // namespace tcsim::sim
