// Finds what a kernel can reach, and gives every name a register or an address.
#pragma once

#include <map>
#include <unordered_map>

#include "sim/program/dataflow.h"
#include "sim/program/program.h"
#include "sim/program/statics.h"

namespace tcsim::sim {

/// What a name means where it is used.
struct Symbol {
  const ptx::Variable* variable = nullptr;
  u64 number = 0;  ///< The 3 of %r3, from a range.
  const ptx::Label* label = nullptr;
  const ptx::TargetList* targets = nullptr;
  const ptx::Function* function = nullptr;

  bool is_register() const { return variable != nullptr && variable->space == Space::reg; }
  explicit operator bool() const {
    return variable != nullptr || label != nullptr || targets != nullptr || function != nullptr;
  }
};

/// What a register is to the async instructions that name it.
enum class AsyncRole { none, factor, accumulator, loaded };

class Linker {
 public:
  Linker(const Statics& statics, const ptx::Function& kernel, Program& program);

  Program& program() { return program_; }
  const ptx::Module& module() const { return module_; }
  Symbol lookup(const ptx::Function& function, int scope, std::string_view name) const;

  /// Gives a routine its frame and its parameters' homes. Call it before decoding the routine.
  void begin(Routine& routine);
  /// Of the routine that was begun last.
  const Dataflow& dataflow() const { return dataflow_; }

  /// A variable's address in its own space; for a frame's variable, within the frame.
  u64 address_of(const ptx::Variable& variable) const { return addresses_.at(&variable); }
  bool is_kernel_parameter(const ptx::Variable& variable) const;

  u64 address_of(const ptx::Function& function) const { return statics_.address_of(function); }

  Slot allocate(int words);
  Slot slot_of(const Symbol& reg);
  Slot constant(u64 value, int words);
  AsyncRole async_role(Slot slot) const {
    const auto found = async_roles_.find(slot);
    return found == async_roles_.end() ? AsyncRole::none : found->second;
  }
  /// The slot that `preset` fills; presets with the same key share one.
  Slot preset(const std::string& key, Preset preset);
  /// Room for results that nothing reads.
  Slot sink() const { return sink_; }
  const Reliance& rely_on(const Evidence& evidence);

  /// What instructions with the same key share, made on first use.
  template <class T, class Make>
  std::shared_ptr<const T> shared(const std::string& key, Make make) {
    std::shared_ptr<const void>& entry = shared_[key];
    if (!entry) entry = std::make_shared<const T>(make());
    return std::static_pointer_cast<const T>(entry);
  }

 private:
  void find_reachable();
  void find_async_registers(const ptx::Function& function);
  std::vector<Symbol> references(const Symbol& from) const;
  void lay_out_parameters();
  void lay_out_variables();

  Symbol lookup_in_module(std::string_view name) const;

  const Statics& statics_;
  const ptx::Module& module_;
  const ptx::Function& kernel_;
  Program& program_;
  std::vector<const ptx::Variable*> variables_;
  std::unordered_map<const ptx::Variable*, u64> addresses_;

  std::map<std::pair<const ptx::Variable*, u64>, Slot> registers_;
  std::map<std::pair<u64, int>, Slot> constants_;
  std::unordered_map<std::string, Slot> presets_;
  std::unordered_map<std::string, std::shared_ptr<const void>> shared_;
  std::unordered_map<Slot, AsyncRole> async_roles_;
  Dataflow dataflow_;
  Slot sink_ = 0;
};

}  // namespace tcsim::sim
