// Calls, returns and the stack. A function has one set of registers, which a recursive call saves.
#include "sim/isa/lanewise.h"
#include "sim/isa/runtime.h"

namespace tcsim::sim {
namespace {

using Bytes = std::vector<std::byte>;

/// One lane's view of its registers and its stack.
class Lane {
 public:
  Lane(Warp& warp, int number) : warp_(warp), number_(number), stack_(warp.stacks[number]) {}

  u32 frame() const {
    return stack_.frames.empty() ? 0 : warp_[stack_.frames.back().callee->frame][number_];
  }

  std::vector<Bytes> read(const std::vector<ir::ValueLocation>& locations) const {
    std::vector<Bytes> values;
    for (const ir::ValueLocation& location : locations) {
      Bytes& value = values.emplace_back(location.bytes);
      for (u32 at = 0; at < location.bytes; ++at) value[at] = byte(location, at);
    }
    return values;
  }

  void write(const std::vector<ir::ValueLocation>& locations,
             const std::vector<Bytes>& values) const {
    for (std::size_t i = 0; i < locations.size(); ++i) {
      for (u32 at = 0; at < std::min<u64>(locations[i].bytes, values[i].size()); ++at)
        byte(locations[i], at) = values[i][at];
      if (locations[i].slot == kNoSlot)
        warp_.stacks.shadow.write(lane_bit(number_), frame() + locations[i].offset,
                                  locations[i].bytes);
    }
  }

  /// Returns the local address of `bytes` new bytes.
  u32 push(u64 bytes, u64 alignment) const {
    const u64 address = round_up<u64>(stack_.bytes.size(), alignment);
    if (bytes > ir::kMostLocalBytes || address + bytes + stack_.call_bytes > ir::kMostLocalBytes) {
      fault("out-of-bounds/stack", fmt::format("the stack overflows its {} bytes, {} calls deep",
                                               ir::kMostLocalBytes, stack_.frames.size()));
    }
    // The padding for alignment is included, so that the shadow covers the whole stack.
    const u64 top = stack_.bytes.size();
    if (warp_.checks()) warp_.stacks.shadow.allocate(lane_bit(number_), top, address + bytes - top);
    stack_.bytes.resize(address + bytes);
    return static_cast<u32>(address);
  }

  void enter(const ir::Function& callee, const std::vector<ir::ValueLocation>& arguments,
             const std::vector<ir::ValueLocation>& results) const {
    if (arguments.size() != callee.parameters.size() || results.size() != callee.results.size()) {
      fault("protocol/call-signature",
            fmt::format("the call does not match the parameters of '{}'", callee.source->name));
    }
    std::vector<Bytes> values = read(arguments);
    Frame call{&callee, &results, warp_.pc() + 1, static_cast<u32>(stack_.bytes.size()), {}};
    if (std::any_of(stack_.frames.rbegin(), stack_.frames.rend(),
                    [&](const Frame& open) { return open.callee == &callee; })) {
      for (Slot slot = callee.first_slot; slot < callee.end_slot; ++slot)
        call.saved.push_back(warp_[slot][number_]);
      check_recursion(callee);
    }
    stack_.call_bytes += cost(call);
    warp_[callee.frame][number_] = push(callee.frame_bytes, callee.frame_alignment);
    stack_.frames.push_back(std::move(call));
    write(callee.parameters, values);
  }

  /// Returns from the innermost call. The result is the op at which the caller resumes.
  u32 leave() const {
    const std::vector<Bytes> values = read(stack_.frames.back().callee->results);
    const Frame call = std::move(stack_.frames.back());
    stack_.frames.pop_back();
    for (Slot i = 0; i < call.saved.size(); ++i)
      warp_[call.callee->first_slot + i][number_] = call.saved[i];
    stack_.bytes.resize(call.caller_stack);
    stack_.call_bytes -= cost(call);
    write(*call.results, values);
    return call.return_pc;
  }

  [[noreturn]] void fault(RuleId rule, std::string message) const {
    warp_.fault(rule, LaneMask{1} << number_, std::move(message));
  }

 private:
  /// The driver sizes the stack for all but recursion. Only the machine code has the exact frames,
  /// so this counts what they hold at least: their local variables, and a return address.
  void check_recursion(const ir::Function& callee) const {
    const u64 limit = warp_.grid().geometry.recursion_bytes;
    const u64 depth = stack_.frames.size();
    if (stack_.bytes.size() - stack_.frames[0].caller_stack + callee.frame_bytes + 8 * depth >
        limit) {
      fault("out-of-bounds/stack",
            fmt::format("a recursion that is {} calls deep overflows the stack's {} bytes; "
                        "cudaDeviceSetLimit with cudaLimitStackSize sets that size",
                        depth + 1, limit));
    }
  }

  static u64 cost(const Frame& call) { return 16 + call.saved.size() * sizeof(u32); }

  std::byte& byte(const ir::ValueLocation& location, u32 at) const {
    if (location.slot == kNoSlot) return stack_.bytes[frame() + location.offset + at];
    return reinterpret_cast<std::byte*>(&warp_[location.slot + at / 4][number_])[at % 4];
  }

  Warp& warp_;
  int number_;
  CallStack& stack_;
};

/// Moves each lane to the op that `destination` returns for it. Lanes with one destination stay one
/// path.
template <class Destination>
void disperse(Warp& warp, LaneMask lanes, Destination destination) {
  std::array<u32, kWarpSize> pcs{};
  for_lanes(lanes, [&](int lane) { pcs[lane] = destination(lane); });
  while (lanes != 0) {
    const u32 pc = pcs[std::countr_zero(lanes)];
    LaneMask group = 0;
    for_lanes(lanes, [&](int lane) { group |= pcs[lane] == pc ? lane_bit(lane) : 0; });
    warp.jump(group, pc);
    lanes &= ~group;
  }
}

std::vector<ir::ValueLocation> take_list(Decoder& d, std::size_t& index, bool are_results) {
  std::vector<ir::ValueLocation> locations;
  if (index >= d.operand_count() || d.operand(index).kind != ptx::Operand::Kind::list)
    return locations;
  for (const ptx::Operand& item : d.operand(index++).items) {
    if (are_results && item.is_literal()) bad_input("a result cannot go to a constant");
    // A vector register is passed as its elements.
    for (const ptx::Operand& element : d.items(item, 0))
      locations.push_back(
          d.location(element, are_results ? Decoder::Role::destination : Decoder::Role::source));
  }
  return locations;
}

void call_runtime(Decoder& d, std::string_view name,
                  const std::vector<ir::ValueLocation>& arguments,
                  const std::vector<ir::ValueLocation>& results) {
  const RuntimeFunction* function = find_runtime_function(name);
  if (name.starts_with("__cudaCDP") || name.starts_with("cudaLaunchDevice") ||
      name.starts_with("cudaGetParameterBuffer"))
    unsupported(
        "the kernel calls '{}', and tcsim does not support dynamic parallelism; launch the child "
        "kernels from the host",
        name);
  if (function == nullptr)
    unsupported("'{}' is not defined in this module, and is not one that tcsim provides", name);
  if (arguments.size() != function->parameters || results.size() > 1)
    bad_input("'{}' takes {} arguments", name, function->parameters);
  d.record().aborts = name == "__assertfail";
  d.emit([=](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int number) {
      const Lane lane(warp, number);
      std::vector<u64> words;
      for (Bytes& value : lane.read(arguments)) {
        value.resize(sizeof(u64));
        std::memcpy(&words.emplace_back(), value.data(), sizeof(u64));
      }
      lane.write(results, {Argument::of(function->call(warp, number, words)).bytes});
    });
  });
}

void call(Decoder& d) {
  d.take("uni");
  std::size_t index = 0;
  const std::vector<ir::ValueLocation> results = take_list(d, index, true);
  const std::size_t callee_index = index++;
  const ptx::Operand& callee = d.operand(callee_index);
  const std::vector<ir::ValueLocation> arguments = take_list(d, index, false);
  d.record().form = ir::Call{d.lookup(callee).function, arguments, results};
  if (const ptx::Function* function = d.lookup(callee).function) {
    if (function->is_kernel) bad_input("'{}' is a kernel, which cannot be called", function->name);
    if (!function->is_defined) return call_runtime(d, function->name, arguments, results);
    const auto listed = [&](std::size_t at, const auto& locations) {
      return locations.empty() ? 0 : d.operand(at).items.size();
    };
    if (listed(callee_index + 1, arguments) != function->parameter_count ||
        listed(0, results) != function->result_count) {
      bad_input("'{}' takes {} arguments and gives {} results", function->name,
                function->parameter_count, function->result_count);
    }
  } else if (index < d.operand_count() && !d.lookup(d.operand(index))) {
    bad_input("its last operand must name a prototype or a list of targets");
  }
  d.emit(
      [=, pointer = d.source(callee_index, kB64)](Warp& warp, LaneMask lanes) {
        disperse(warp, lanes, [&](int number) {
          const Lane lane(warp, number);
          const std::vector<ir::Function>& functions = warp.program().functions;
          const u64 address = warp.read(pointer, 2, number);
          const auto which = warp.program().function_at.find(address);
          if (which == warp.program().function_at.end())
            lane.fault("out-of-bounds/call-target",
                       fmt::format("a call goes to {:#x}, which is not a function", address));
          lane.enter(functions[which->second], arguments, results);
          return warp.program().entry_of(which->second);
        });
      },
      Flow::control);
}

void return_from(Decoder& d) {
  d.take("uni");
  if (d.in_kernel()) {
    d.emit([](Warp& warp, LaneMask lanes) { warp.exit(lanes); }, Flow::control);
    return;
  }
  d.emit(
      [](Warp& warp, LaneMask lanes) {
        disperse(warp, lanes, [&](int lane) { return Lane(warp, lane).leave(); });
      },
      Flow::control);
}

void allocate_on_stack(Decoder& d) {
  const Type t = d.type("u32 u64");
  const u64 alignment = d.operand_count() > 2 ? std::max<s64>(d.immediate(2, 0, 1 << 23), 8) : 8;
  d.emit([=, result = d.destination(0, t), size = d.source(1, t)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      warp.write(result, t.words(), lane,
                 Lane(warp, lane).push(warp.read(size, t.words(), lane), alignment));
    });
  });
}

void save_stack(Decoder& d) {
  const Type t = d.type("u32 u64");
  d.emit([t, result = d.destination(0, t)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      warp.write(result, t.words(), lane, warp.stacks[lane].bytes.size());
    });
  });
}

void restore_stack(Decoder& d) {
  d.emit([top = d.source(0, d.type("u32 u64"))](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int number) {
      CallStack& stack = warp.stacks[number];
      const Lane lane(warp, number);
      const ir::Function& function =
          stack.frames.empty() ? warp.program().kernel() : *stack.frames.back().callee;
      if (warp[top][number] < lane.frame() + function.frame_bytes ||
          warp[top][number] > stack.bytes.size()) {
        lane.fault("out-of-bounds/stack",
                   "stackrestore is given a value that is not from a stacksave in this call");
      }
      stack.bytes.resize(warp[top][number]);
    });
  });
}

}  // namespace

void add_call_instructions(InstructionSet& set) {
  set.add("call", call, Operation::call);
  set.add("ret", return_from, Operation::exit);
  set.add("alloca", allocate_on_stack, Operation::control);
  set.add("stacksave", save_stack, Operation::control);
  set.add("stackrestore", restore_stack, Operation::control);
}

}  // namespace tcsim::sim
