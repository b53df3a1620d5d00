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
  extract_field,
  insert_field,
  permute_bytes,     ///< prmt with no mode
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
  control,        ///< Whatever else changes a thread's state: traps, sleeps and its stack.
};

// The terms of the PTX memory consistency model.

enum class AccessKind : u8 { read, write, atomic };
enum class Ordering : u8 { weak, relaxed, acquire, release, acquire_release, sequential };
/// Each includes those before it.
enum class Scope : u8 { cta, cluster, gpu, system };
enum class Proxy : u8 { generic, async, tensor_map, alias, tmem };

constexpr bool acquires(Ordering order) {
  return order == Ordering::acquire || order >= Ordering::acquire_release;
}
constexpr bool releases(Ordering order) { return order >= Ordering::release; }

struct MemoryEffect {
  std::optional<AccessKind> access;  ///< For a copy, to its destination. None for a fence.
  Space space = Space::generic;      ///< A fence with another space orders only that one.
  Ordering order = Ordering::weak;
  Scope scope = Scope::system;
  Proxy proxy = Proxy::generic;  ///< For a proxy fence, the one that it joins to the generic proxy.
  u32 bytes = 0;                 ///< For each lane, or 0 if operands decide.
  bool non_coherent = false;     ///< ld.global.nc and ldu
  bool bypasses_l1 = false;      ///< .cg and .cv
  bool compares = false;         ///< atom.cas
  bool exchanges = false;        ///< atom.exch
};

/// An operand, or one item of a vector, a pair or a list.
struct Operand {
  enum class Role : u8 {
    source,
    destination,
    accumulator,  ///< Both.
    address,      ///< Between brackets: a base register or a variable, plus `value`.
  };

  u32 position = 0;  ///< Of the operand, from 0.
  Role role = Role::source;
  bool negated = false;
  bool is_literal = false;
  bool in_flight = false;  ///< Whether the instruction goes on using it after it has been issued.
  Space space = Space::generic;  ///< Of an address.
  Slot slot = kNoSlot;           ///< For a declared register alone.
  int bits = 32;                 ///< The register's, or else those of the others in its vector.
  u64 value = 0;                 ///< A literal, or an offset.
  std::string_view name{};
  const ptx::Variable* variable = nullptr;  ///< Whose address it is.
  const ptx::Function* function = nullptr;  ///< Likewise.

  bool is_register() const { return slot != kNoSlot; }
  bool is_read() const { return role != Role::destination; }
  bool is_written() const { return role == Role::destination || role == Role::accumulator; }
  int words() const { return ceil_div(bits, 32); }
};

/// Where a call's argument or result, or a function's parameter, is kept.
struct ValueLocation {
  Slot slot = kNoSlot;  ///< Or else it is in the frame,
  u32 offset = 0;       ///< at this offset.
  u32 bytes = 0;
};

struct Call {
  const ptx::Function* callee = nullptr;  ///< Null for a call through a pointer.
  std::vector<ValueLocation> arguments;
  std::vector<ValueLocation> results;
};

enum class ShuffleMode : u8 { up, down, butterfly, index };

/// cvta
struct AddressConversion {
  Space space = Space::global;
  bool to_generic = false;
};

/// What an instruction does with the tensor map at its address, if its operation does not say.
enum class TensorMapUse : u8 { prefetch, replace_address };

/// A product and a sum that ptxas makes one fused multiply-add of.
struct Fusion {
  Slot factors = kNoSlot;  ///< Where the product keeps its two factors, two words for each.
  u32 position = 0;        ///< For a sum, the operand that is the product.
  bool negated = false;
};

struct Instruction {
  Operation operation = Operation::compute;
  std::vector<Type> types;  ///< As the opcode lists them.
  std::optional<ref::Rounding> rounding;
  bool flushes = false;
  bool saturates = false;

  Operand guard;                  ///< Not a register if there is none.
  std::vector<Operand> operands;  ///< In order of position.
  u32 operand_count = 0;
  MemoryEffect memory;
  std::vector<u32> targets;  ///< Of a branch, as indices into its function's instructions.
  /// What is particular to its kind of instruction. An mma.sync and a wgmma have a Variant.
  std::variant<std::monostate, Call, ShuffleMode, AddressConversion, TensorMapUse,
               const ref::MatrixMove*, const ref::Variant*>
      form;

  // What the passes found.
  std::optional<Fusion> fusion;
  bool may_fuse = false;        ///< A sum of a product, whichever way ptxas is taken to choose.
  bool result_is_used = false;  ///< Whether any instruction reads a register that it writes.

  /// For a load that may be a broadcast: the last such load is in its block, and had the same base.
  bool repeats_base = false;

  // For messages.
  u32 opcode_id = 0;          ///< Equal for two instructions of a kernel with the same opcode.
  std::string_view mnemonic;  ///< "cp.async"
  std::string_view text;      ///< The opcode with its modifiers.
  int line = 0;
  int location = -1;  ///< Of the module's locations, the innermost of a chain of inlined calls.

  /// The items of one operand.
  std::span<const Operand> operand(std::size_t position) const {
    return {std::ranges::lower_bound(operands, position, {}, &Operand::position),
            std::ranges::upper_bound(operands, position, {}, &Operand::position)};
  }
  bool is_guarded() const { return guard.is_register(); }
  bool is(TensorMapUse use) const {
    return std::holds_alternative<TensorMapUse>(form) && std::get<TensorMapUse>(form) == use;
  }
  /// Whether it is a plain load of device memory, whose lanes often all read one address.
  bool may_broadcast() const {
    return operation == Operation::load && memory.order == Ordering::weak && !memory.bypasses_l1 &&
           one_of(memory.space, {Space::global, Space::generic}) && operand(1)[0].is_register() &&
           operand(1)[0].bits == 64;
  }
  bool is_product() const {
    return one_of(operation, {Operation::mma, Operation::wgmma, Operation::tcgen05_mma});
  }

  /// Visits each register that it reads: its guard, sources, accumulators and bases of addresses.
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
