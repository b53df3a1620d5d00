// One PTX instruction as a typed record: what it does, to which registers, and to what memory.
//
// The decoders in sim/isa fill these in. Passes, checkers and explanations read them, and never the
// text of an opcode. For example, `@!%p1 ld.acquire.gpu.global.v2.u32 {%r1, %r2}, [%rd3+8]` is
//
//   operation  load
//   types      u32
//   guard      %p1, negated
//   operands   0: %r1 and %r2, destinations    1: %rd3 with the value 8, an address in .global
//   memory     a read of 8 bytes in .global: acquire, scope gpu, generic proxy
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "base/choose.h"
#include "ref/number/real.h"
#include "sim/ptx/module.h"

namespace tcsim::ref {
struct MatrixMove;
struct Variant;
}  // namespace tcsim::ref

namespace tcsim::ir {

using ptx::Space;
using ptx::Type;

/// Names a 32-bit word that every lane has. A wider register takes consecutive slots, the low word
/// first. Constants and special registers have slots too, so that bodies read all operands alike.
using Slot = u32;
constexpr Slot kNoSlot = ~Slot{0};

/// The order of the enumerators means nothing. Code that needs a group of them uses a trait below.
enum class Operation : u8 {
  compute,  ///< Any function of a lane's own registers that is not named below.
  move,
  select,
  compare,
  negate,
  add,
  subtract,
  multiply,
  multiply_add,
  divide,
  extremum,  ///< min and max
  bit_and,
  bit_or,
  bitwise,  ///< xor, not and lop3
  shift_left,
  shift_right,
  funnel_shift,
  extract_field,
  insert_field,
  permute_bytes,     ///< prmt
  byte_dot_product,  ///< dp4a
  convert,
  convert_address,  ///< cvta and mapa

  shuffle,
  warp_collective,  ///< vote, match, redux, elect and activemask

  load,
  store,
  atomic,
  reduction,
  matrix_load,  ///< ldmatrix and wmma.load
  matrix_store,
  matrix_transpose,
  async_copy,   ///< cp.async
  async_store,  ///< st.async, red.async and clusterlaunchcontrol.try_cancel
  bulk_load,    ///< Bulk and tensor copies to shared memory.
  bulk_store,
  bulk_reduction,
  tensor_map_replace,
  tensor_map_copy,
  hint,  ///< Prefetches and the like, which change no value.

  mma,  ///< mma.sync and wmma.mma
  wgmma,
  tcgen05_mma,
  tmem_load,
  tmem_store,
  tmem_copy,
  tmem_shift,
  tmem_allocation,  ///< tcgen05.alloc, dealloc and relinquish_alloc_permit

  barrier,  ///< Of a warp, a CTA or a cluster.
  mbarrier,
  fence,
  proxy_fence,
  mbarrier_init_fence,
  async_control,  ///< Commits, waits and fences of asynchronous operations.
  launch_dependents,

  branch,
  call,
  exit,           ///< ret and exit
  set_registers,  ///< setmaxnreg
  control,        ///< Any other change to a thread's state: traps, sleeps and stack operations.
};

/// Whether an operation computes each lane's results from that lane's registers alone.
constexpr bool is_lanewise(Operation operation) {
  using enum Operation;
  return one_of(
      operation,
      {compute,      move,          select,           compare,     negate,         add,
       subtract,     multiply,      multiply_add,     divide,      extremum,       bit_and,
       bit_or,       bitwise,       shift_left,       shift_right, funnel_shift,   extract_field,
       insert_field, permute_bytes, byte_dot_product, convert,     convert_address});
}

/// Whether an operation moves values from one lane's registers to another's.
constexpr bool exchanges_lanes(Operation operation) {
  return one_of(operation, {Operation::shuffle, Operation::matrix_transpose});
}

/// Whether an operation is a cp.async.bulk or a cp.reduce.async.bulk, with or without a tensor map.
constexpr bool is_bulk_copy(Operation operation) {
  using enum Operation;
  return one_of(operation, {bulk_load, bulk_store, bulk_reduction});
}

/// Whether an operation moves data between registers and an address, other than a TMEM address.
constexpr bool is_load_or_store(Operation operation) {
  using enum Operation;
  return one_of(operation,
                {load, store, atomic, reduction, matrix_load, matrix_store, async_store});
}

/// Whether an operation is a load, a store or a copy of the program's data, outside TMEM.
constexpr bool transfers_data(Operation operation) {
  return is_load_or_store(operation) || is_bulk_copy(operation) ||
         operation == Operation::async_copy;
}

// The terms of the PTX memory consistency model.

enum class AccessKind : u8 { read, write, atomic };
enum class Ordering : u8 { weak, relaxed, acquire, release, acquire_release, sequential };
/// From the narrowest to the widest, so scopes may be compared: each includes the ones before it.
enum class Scope : u8 { cta, cluster, gpu, system };
enum class Proxy : u8 { generic, async, tensor_map, alias, tmem };

constexpr bool acquires(Ordering order) {
  return one_of(order, {Ordering::acquire, Ordering::acquire_release, Ordering::sequential});
}
constexpr bool releases(Ordering order) {
  return one_of(order, {Ordering::release, Ordering::acquire_release, Ordering::sequential});
}

struct MemoryEffect {
  std::optional<AccessKind> access;  ///< A copy has its destination's. A fence has none.
  Space space = Space::generic;      ///< A fence that names a space orders only that space.
  Ordering order = Ordering::weak;
  Scope scope = Scope::system;
  Proxy proxy = Proxy::generic;  ///< A proxy fence orders this proxy with the generic proxy.
  u32 bytes = 0;                 ///< Accessed by each lane, or 0 if an operand gives the size.
  bool is_volatile = false;      ///< .volatile, whose order is relaxed
  bool non_coherent = false;     ///< ld.global.nc and ldu
  bool bypasses_l1 = false;      ///< .cg and .cv
  /// A fence that orders only reads, or a tcgen05.commit that tracks only the reads of A.
  bool covers_only_reads = false;
  bool compares = false;   ///< atom.cas
  bool exchanges = false;  ///< atom.exch
};

/// An operand, or one item of a vector, a pair or a list.
struct Operand {
  enum class Role : u8 {
    source,
    destination,
    accumulator,  ///< Read and then written.
    address,      ///< Between brackets: a base register or a variable, plus `value`.
  };

  u32 position = 0;  ///< Which of the instruction's operands it belongs to, from 0.
  Role role = Role::source;
  bool negated = false;
  bool is_literal = false;
  bool in_flight = false;        ///< An async instruction still uses the register after issue.
  Space space = Space::generic;  ///< The state space of an address operand.
  Slot slot = kNoSlot;           ///< Set only if the operand is a declared register.
  int bits = 32;  ///< The register's width. A literal in a vector has its neighbours'.
  u64 value = 0;  ///< A literal's value, or the offset added to a base.
  std::string_view name{};
  const ptx::Variable* variable = nullptr;  ///< Set if the operand is a variable's address.
  const ptx::Function* function = nullptr;  ///< Set if the operand is a function's address.

  bool is_register() const { return slot != kNoSlot; }
  bool is_read() const { return role != Role::destination; }
  bool is_written() const { return role == Role::destination || role == Role::accumulator; }
  int words() const { return ceil_div(bits, 32); }
};

/// Where a call's argument or result, or a function's parameter, is kept.
struct ValueLocation {
  Slot slot = kNoSlot;  ///< kNoSlot if the value is in the function's frame.
  u32 offset = 0;       ///< The value's offset in the frame.
  u32 bytes = 0;
};

struct Call {
  const ptx::Function* callee = nullptr;  ///< Null for a call through a pointer.
  std::vector<ValueLocation> arguments;
  std::vector<ValueLocation> results;
};

enum class ShuffleMode : u8 { up, down, butterfly, index };

/// The mode of a prmt, such as .f4e: four sets of 16 selector bits, of which the low two bits of
/// the third source choose one. A prmt with no mode takes its selectors from the third source.
struct PermuteMode {
  u64 selectors = 0;

  u32 selectors_for(u32 control) const {
    const u32 pair =
        choose((control & 2) != 0, static_cast<u32>(selectors >> 32), static_cast<u32>(selectors));
    return pair >> 16 * (control & 1) & 0xffff;
  }
};

/// How many base addresses of loads a warp remembers.
constexpr std::size_t kKnownBases = 4;

/// The modifiers of a shf.
struct FunnelShift {
  bool left = false;
  bool wraps = false;

  /// How far right the 64 bits of the two sources are shifted, given the instruction's count.
  u32 right_shift(u32 count) const {
    const u32 bits = wraps ? count & 31 : std::min(count, 32U);
    return left ? 32 - bits : bits;
  }
};

/// The modifiers of a cvta.
struct AddressConversion {
  Space space = Space::global;
  bool to_generic = false;
};

/// A wait_group or a wait_all.
struct GroupWait {
  u32 groups_left = 0;
};

/// Marks a prefetch.tensormap, or a tensormap.replace of the global address.
enum class TensorMapUse : u8 { prefetch, replace_address };

/// A product and a sum that ptxas makes one fused multiply-add of.
struct Fusion {
  Slot factors = kNoSlot;  ///< The slots where the product saves its factors, two words each.
  u32 position = 0;        ///< For a sum, the operand that is the product.
  bool negated = false;
};

/// The shared or constant variable that an access must stay inside.
struct AccessedVariable {
  const ptx::Variable* variable = nullptr;  ///< Null if it is not known.
  u32 address = 0;
  u32 bytes = 0;  ///< Dynamic shared memory reaches to the end of the address space.
  /// For an address that is chosen among several variables, the last. `bytes` reaches to its end.
  const ptx::Variable* last = nullptr;
};

struct Instruction {
  Operation operation = Operation::compute;
  std::vector<Type> types;  ///< As the opcode lists them.
  std::optional<ref::Rounding> rounding;
  bool flushes = false;
  bool saturates = false;
  bool keeps_high_half = false;     ///< mul.hi and mad.hi
  bool reads_hidden_state = false;  ///< A clock or the carry flag, which no operand's slot holds.
  bool aborts = false;              ///< A trap, or the call of a failed assertion.

  Operand guard;                  ///< The predicate after @. See is_guarded().
  std::vector<Operand> operands;  ///< In order of position.
  u32 operand_count = 0;
  MemoryEffect memory;
  std::vector<u32> targets;  ///< A branch's, as indices into its function's instructions.
  /// Modifiers that only one kind of instruction has. An mma.sync and a wgmma have a Variant.
  std::variant<std::monostate, Call, ShuffleMode, PermuteMode, FunnelShift, AddressConversion,
               TensorMapUse, GroupWait, const ref::MatrixMove*, const ref::Variant*>
      form;

  // What the passes found.
  std::optional<Fusion> fusion;
  bool may_fuse = false;        ///< A sum of a product, whether or not the two were fused.
  bool result_is_used = false;  ///< Whether any instruction reads a destination of this one.

  /// For a load that may_broadcast(), which of the warp's kKnownBases entries describes its base.
  u8 base_entry = 0;
  /// Set on such a load if an earlier one in its block has filled that entry from the same base.
  bool repeats_base = false;
  /// Set on a volatile store, and on a volatile load that no branch depends on and so is no poll.
  bool is_volatile_payload = false;
  AccessedVariable accessed;
  /// The operands whose registers are still unwritten on some path to this instruction.
  std::vector<const Operand*> unset_operands;
  bool begins_tile = false;  ///< Set on the first instruction of a loop over output tiles.

  // For messages.
  u32 opcode_id = 0;          ///< Equal for two instructions of a kernel with the same opcode.
  std::string_view mnemonic;  ///< "cp.async"
  std::string_view text;      ///< The opcode with its modifiers.
  int line = 0;
  int location = -1;  ///< Index into the module's source locations: the innermost inlined call.

  /// The items of one operand.
  std::span<const Operand> operand(std::size_t position) const {
    return {std::ranges::lower_bound(operands, position, {}, &Operand::position),
            std::ranges::upper_bound(operands, position, {}, &Operand::position)};
  }
  bool is_guarded() const { return guard.is_register(); }
  bool is(TensorMapUse use) const {
    return std::holds_alternative<TensorMapUse>(form) && std::get<TensorMapUse>(form) == use;
  }
  /// Whether this is a plain load of device memory, whose lanes often all read one address.
  bool may_broadcast() const {
    return operation == Operation::load && memory.order == Ordering::weak && !memory.bypasses_l1 &&
           one_of(memory.space, {Space::global, Space::generic}) && operand(1)[0].is_register() &&
           operand(1)[0].bits == 64;
  }
  bool is_product() const {
    return one_of(operation, {Operation::mma, Operation::wgmma, Operation::tcgen05_mma});
  }
  /// For a tensor copy or prefetch, the position of the operand `[map, {coordinates}]`.
  std::optional<u32> tensor_map_position() const {
    for (const u32 position : {0, 1}) {
      const std::span<const Operand> items = operand(position);
      if (items.size() > 1 && items[0].role == Operand::Role::address) return position;
    }
    return std::nullopt;
  }

  /// Visits each register that is read: the guard, sources, accumulators and bases of addresses.
  template <class Visit>
  void for_each_read(Visit&& visit) const {
    if (is_guarded()) visit(guard);
    for (const Operand& each : operands) {
      if (each.is_register() && each.is_read()) visit(each);
    }
  }
  template <class Visit>
  void for_each_write(Visit&& visit) const {
    for (const Operand& each : operands) {
      if (each.is_register() && each.is_written()) visit(each);
    }
  }
};

}  // namespace tcsim::ir
