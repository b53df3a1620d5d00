#include "sim/ir/linker.h"

#include <charconv>
#include <set>
#include <unordered_set>

namespace tcsim::ir {
namespace {

constexpr u64 kMostParameterBytes = 32764;

/// %r12 is number 12 of %r<N>, or number 2 of %r1<N>.
Symbol lookup_in_ranges(const ptx::Function& function, const ptx::Scope& scope,
                        std::string_view name) {
  if (scope.ranges.empty()) return {};
  for (std::size_t at = name.find_last_not_of("0123456789") + 1; at < name.size(); ++at) {
    const auto found = scope.ranges.find(name.substr(0, at));
    if (found == scope.ranges.end()) continue;
    const ptx::Variable& variable = function.variables[found->second.index];
    u64 number = 0;
    const auto result = std::from_chars(name.data() + at, name.data() + name.size(), number);
    if (result.ec == std::errc{} && number < variable.range) return {&variable, number};
  }
  return {};
}

template <class Visit>
void visit_names(const ptx::Operand& operand, Visit& visit) {
  if (operand.kind == ptx::Operand::Kind::name) visit(operand.name);
  for (const ptx::Operand& item : operand.items) visit_names(item, visit);
}

const ptx::Operand* callee_of(const ptx::Statement& statement) {
  if (!statement.is_call()) return nullptr;
  const auto found = std::find_if(
      statement.operands.begin(), statement.operands.end(),
      [](const ptx::Operand& operand) { return operand.kind == ptx::Operand::Kind::name; });
  return found == statement.operands.end() ? nullptr : &*found;
}

/// The functions whose address is taken anywhere in the module.
std::vector<const ptx::Function*> functions_with_pointers(const ptx::Module& module) {
  std::set<std::string_view> names;
  const auto visit = [&](std::string_view name) {
    if (module.find_function(name) != nullptr) names.insert(name);
  };
  for (const auto& [name, variable] : module.variables) {
    for (const auto& initializer : variable.initializers) visit_names(initializer.value, visit);
  }
  for (const auto& [name, function] : module.functions) {
    for (const ptx::Statement& statement : function.statements) {
      if (statement.is_move()) visit_names(statement.operands[1], visit);
    }
  }
  std::vector<const ptx::Function*> found;
  found.reserve(names.size());
  for (const std::string_view name : names) found.push_back(module.find_function(name));
  return found;
}

bool is_dynamic_shared(const ptx::Variable& variable) {
  return variable.space == Space::shared && variable.elements == 0;
}

}  // namespace

u64 place(const ptx::Variable& variable, u64& end) {
  const u64 address = round_up(end, variable.alignment);
  end = address + variable.bytes();
  return address;
}

Linker::Linker(const StaticAddresses& statics, const ptx::Function& source, Kernel& kernel)
    : statics_(statics), module_(*statics.module), source_(source), kernel_(kernel) {
  kernel.module = &module_;
  kernel.constant_bank = statics.constant_bank;
  find_reachable();
  lay_out_parameters();
  lay_out_variables();
}

Symbol Linker::lookup_in_module(std::string_view name) const {
  if (const auto found = module_.variables.find(name); found != module_.variables.end())
    return {&found->second};
  return {.function = module_.find_function(name)};
}

Symbol Linker::lookup(const ptx::Function& function, int scope, std::string_view name) const {
  for (; scope >= 0; scope = function.scopes[scope].parent) {
    const ptx::Scope& names = function.scopes[scope];
    if (const auto found = names.names.find(name); found != names.names.end()) {
      const auto* index = std::get_if<ptx::VariableIndex>(&found->second);
      return {.variable = index != nullptr ? &function.variables[index->index] : nullptr,
              .label = std::get_if<ptx::Label>(&found->second),
              .targets = std::get_if<ptx::TargetList>(&found->second)};
    }
    if (const Symbol reg = lookup_in_ranges(function, names, name)) return reg;
  }
  return lookup_in_module(name);
}

std::vector<Symbol> Linker::references(const Symbol& from) const {
  std::vector<Symbol> found;
  const auto add = [&](const Symbol& symbol) {
    const bool is_static =
        symbol.variable != nullptr &&
        one_of(symbol.variable->space, {Space::global, Space::constant, Space::shared});
    if (is_static || (symbol.function != nullptr && symbol.function->is_defined &&
                      !symbol.function->is_kernel)) {
      found.push_back(symbol);
    }
  };
  if (from.variable != nullptr) {
    const auto visit = [&](std::string_view name) { add(lookup_in_module(name)); };
    for (const auto& initializer : from.variable->initializers)
      visit_names(initializer.value, visit);
    return found;
  }
  bool calls_pointer = false;
  for (const ptx::Statement& statement : from.function->statements) {
    const auto visit = [&](std::string_view name) {
      add(lookup(*from.function, statement.scope, name));
    };
    for (const ptx::Operand& operand : statement.operands) visit_names(operand, visit);
    const ptx::Operand* callee = callee_of(statement);
    calls_pointer |=
        callee != nullptr && lookup(*from.function, statement.scope, callee->name).is_register();
  }
  if (calls_pointer) {  // The pointer may have been made by another kernel of the module.
    for (const ptx::Function* function : functions_with_pointers(module_))
      add({.function = function});
  }
  return found;
}

/// A depth-first walk, which lists a function after those that it calls.
void Linker::find_reachable() {
  std::unordered_set<const void*> seen;
  std::vector<std::pair<Symbol, bool>> stack{{{.function = &source_}, false}};
  while (!stack.empty()) {
    const auto [symbol, leaving] = stack.back();
    stack.pop_back();
    const void* identity =
        symbol.variable != nullptr ? static_cast<const void*>(symbol.variable) : symbol.function;
    if (!leaving) {
      if (!seen.insert(identity).second) continue;
      stack.emplace_back(symbol, true);
      for (const Symbol& next : references(symbol)) stack.emplace_back(next, false);
    } else if (symbol.variable != nullptr) {
      variables_.push_back(symbol.variable);
    } else {
      if (!symbol.function->is_kernel)
        kernel_.function_at[address_of(*symbol.function)] = kernel_.functions.size();
      kernel_.functions.emplace_back().source = symbol.function;
    }
  }
  std::stable_sort(variables_.begin(), variables_.end(), [](const auto* a, const auto* b) {
    return std::pair(is_dynamic_shared(*a), a->line) < std::pair(is_dynamic_shared(*b), b->line);
  });
}

void Linker::lay_out_parameters() {
  u64 end = 0;
  for (const ptx::Variable& parameter :
       std::span(source_.variables).first(source_.parameter_count)) {
    const u64 offset = kernel_.addresses[&parameter] = place(parameter, end);
    if (parameter.space != Space::param || end > kMostParameterBytes) {
      bad_input("{}:{}: a kernel's parameters are .param, and at most {} bytes", module_.file,
                parameter.line, kMostParameterBytes);
    }
    kernel_.parameters.push_back(
        {parameter.name, static_cast<u32>(offset), static_cast<u32>(parameter.bytes())});
  }
  kernel_.parameter_bytes = static_cast<u32>(end);
}

void Linker::lay_out_variables() {
  const ref::Chip& chip = ref::chip(kernel_.arch);
  u64 shared_end = chip.first_shared_address();
  u64 dynamic_alignment = 1;
  for (const ptx::Variable* variable : variables_) {
    const std::string where =
        fmt::format("{}:{}: '{}'", module_.file, variable->line, variable->name);
    if (is_dynamic_shared(*variable)) {
      dynamic_alignment = std::max({dynamic_alignment, variable->alignment, u64{16}});
    } else if (variable->is_extern) {
      unsupported("{} is defined in another module; link the modules into one", where);
    } else {
      kernel_.addresses[variable] = variable->space == Space::shared ? place(*variable, shared_end)
                                                                     : statics_.of.at(variable);
    }
    if (shared_end - chip.first_shared_address() > chip.shared_bytes)
      bad_input("{} takes shared memory past {}'s {} bytes", where, chip.name, chip.shared_bytes);
  }
  kernel_.dynamic_shared_address = static_cast<u32>(round_up(shared_end, dynamic_alignment));
  for (const ptx::Variable* variable : variables_) {
    if (is_dynamic_shared(*variable)) kernel_.addresses[variable] = kernel_.dynamic_shared_address;
  }
}

void Linker::lay_out_frame(Function& function) {
  const ptx::Function& source = *function.source;
  function.first_slot = kernel_.slot_count;
  function.frame = kernel_.allocate(2);
  u64 end = 0;
  for (std::size_t i = 0; i < source.variables.size(); ++i) {
    const ptx::Variable& variable = source.variables[i];
    if (is_kernel_parameter(variable)) continue;
    ValueLocation location{kNoSlot, 0, static_cast<u32>(variable.bytes())};
    if (one_of(variable.space, {Space::local, Space::param})) {
      location.offset = static_cast<u32>(kernel_.addresses[&variable] = place(variable, end));
      function.frame_alignment =
          std::max(function.frame_alignment, static_cast<u32>(variable.alignment));
      if (end > kMostLocalBytes) {
        bad_input("{}:{}: '{}' takes local memory past {} bytes", module_.file, variable.line,
                  variable.name, kMostLocalBytes);
      }
    }
    if (i >= source.result_count + source.parameter_count) continue;
    std::vector<ValueLocation>& list =
        i < source.result_count ? function.results : function.parameters;
    if (variable.space != Space::reg) list.push_back(location);
    // A vector register is passed as its elements.
    for (int element = 0; variable.space == Space::reg && element < variable.width; ++element)
      list.push_back({slot_of({&variable}) + element * variable.type.words(), 0,
                      static_cast<u32>(variable.type.bytes())});
  }
  function.frame_bytes = static_cast<u32>(end);
}

Slot Linker::slot_of(const Symbol& reg) {
  const auto [entry, added] = registers_.try_emplace({reg.variable, reg.number});
  if (added) entry->second = kernel_.allocate(reg.variable->type.words() * reg.variable->width);
  return entry->second;
}

Slot Linker::constant(u64 value, int words) {
  const auto [entry, added] = constants_.try_emplace({value & low_bits(32 * words), words});
  if (added) {
    entry->second = kernel_.allocate(words);
    kernel_.constants.emplace_back(entry->second, static_cast<u32>(value));
    if (words > 1) kernel_.constants.emplace_back(entry->second + 1, static_cast<u32>(value >> 32));
  }
  return entry->second;
}

}  // namespace tcsim::ir
